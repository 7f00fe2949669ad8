// An imitation of `libcuda` for tests, which runs the kernels' source on the CPU. It is not a GPU.
//
// It has only the calls that this crate makes, and refuses what the driver's manual forbids of them.
// Each call finishes its work before it returns, so streams are only names. `.ci/imitation` builds it.

#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <pthread.h>
#include <sstream>
#include <string>
#include <vector>

#include "memory.h"
#include "threads.h"

namespace {

// The numbers are those of `cuda.h`.
enum Result {
    SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, STUB_LIBRARY = 34,
    INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NOT_FOUND = 500, NOT_SUPPORTED = 801,
};
enum DeviceAttribute { MULTIPROCESSORS = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MOST_SHARED = 97 };
enum FunctionAttribute { STATIC_SHARED = 1, MOST_DYNAMIC_SHARED = 8 };

// An H100, but small, so that small data fills it.
const std::map<int, int> ATTRIBUTES = {{MULTIPROCESSORS, 4}, {CAPABILITY_MAJOR, 9}, {CAPABILITY_MINOR, 0}, {MOST_SHARED, 227 << 10}};
constexpr size_t MEMORY_BYTES = size_t(2) << 30;

struct Function {
    imitation::Entry *entry;
    bool uses_tensor_cores;
    unsigned most_threads = 1024, most_shared = 48 << 10;
};

struct Module {
    std::string ptx;
    void *library;
};

// What a test has asked to go wrong on its thread; see `imitation_set_fault`.
thread_local std::string fault;
thread_local size_t uploaded_bytes;
// Whether the fault has struck, so that the next download is wrong.
thread_local bool is_spoiled;

// The calling thread's stack of contexts.
thread_local std::vector<void *> contexts;
char primary_context;
bool is_forked;

std::mutex memory_mutex;
std::map<char *, imitation::GuardedMemory *, std::greater<>> allocations;
size_t free_bytes = MEMORY_BYTES;

Result check_context() {
    if (is_forked) return NOT_INITIALIZED;
    return !contexts.empty() && contexts.back() == &primary_context ? SUCCESS : INVALID_CONTEXT;
}

Result check_range(char *start, size_t bytes) {
    if (Result error = check_context()) return error;
    std::lock_guard lock(memory_mutex);
    auto found = allocations.lower_bound(start);
    return found != allocations.end() && start + bytes <= found->first + found->second->bytes ? SUCCESS : INVALID_VALUE;
}

std::string read_file(const std::filesystem::path &path) {
    std::stringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

} // namespace

extern "C" {

// "stub": this is the toolkit's stub. "tensor cores": their sums are wrong. "kernels": all sums are wrong.
void imitation_set_fault(const char *name) { fault = name; }
size_t imitation_uploaded_bytes() { return uploaded_bytes; }

// The driver and the device.

Result cuInit(unsigned) {
    [[maybe_unused]] static int once = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
    return fault == "stub" ? STUB_LIBRARY : is_forked ? NOT_INITIALIZED : SUCCESS;
}
Result cuDriverGetVersion(int *version) { return *version = 12000, SUCCESS; }
Result cuGetErrorString(Result, const char **text) { return *text = "refused by the imitation", SUCCESS; }
Result cuDeviceGet(int *device, int ordinal) { return *device = ordinal, SUCCESS; }

Result cuDeviceGetName(char *name, int length, int) {
    std::snprintf(name, length, "imitation of a GPU");
    return SUCCESS;
}

Result cuDeviceGetAttribute(int *value, int attribute, int) {
    if (!ATTRIBUTES.count(attribute)) return NOT_SUPPORTED;
    *value = ATTRIBUTES.at(attribute);
    return SUCCESS;
}

// Contexts.

Result cuDevicePrimaryCtxRetain(void **context, int) { return *context = &primary_context, SUCCESS; }
Result cuCtxGetCurrent(void **context) { return *context = contexts.empty() ? nullptr : contexts.back(), SUCCESS; }

Result cuCtxPushCurrent_v2(void *context) {
    if (is_forked) return NOT_INITIALIZED;
    contexts.push_back(context);
    return SUCCESS;
}

Result cuCtxPopCurrent_v2(void **context) {
    if (contexts.empty()) return INVALID_CONTEXT;
    *context = contexts.back();
    contexts.pop_back();
    return SUCCESS;
}

Result cuCtxCreate_v3(void **context, void *, int, unsigned, int) { return cuCtxPushCurrent_v2(*context = new char); }

// Streams.

Result cuStreamCreate(void **stream, unsigned) { return *stream = &primary_context, check_context(); }
Result cuStreamSynchronize(void *) { return check_context(); }
Result cuStreamDestroy_v2(void *) { return check_context(); }

// Memory.

Result cuMemAlloc_v2(char **start, size_t bytes) {
    if (Result error = check_context()) return error;
    std::lock_guard lock(memory_mutex);
    if (bytes == 0) return INVALID_VALUE;
    if (bytes > free_bytes) return OUT_OF_MEMORY;
    auto *memory = new imitation::GuardedMemory(bytes);
    allocations[*start = memory->start()] = memory;
    free_bytes -= bytes;
    return SUCCESS;
}

Result cuMemFree_v2(char *start) {
    if (Result error = check_context()) return error;
    std::lock_guard lock(memory_mutex);
    auto allocation = allocations.extract(start);
    if (!allocation) return INVALID_VALUE;
    free_bytes += allocation.mapped()->bytes;
    delete allocation.mapped();
    return SUCCESS;
}

Result cuMemGetInfo_v2(size_t *free, size_t *total) {
    if (Result error = check_context()) return error;
    std::lock_guard lock(memory_mutex);
    *free = free_bytes, *total = MEMORY_BYTES;
    return SUCCESS;
}

Result cuMemHostAlloc(char **start, size_t bytes, unsigned) { return cuMemAlloc_v2(start, bytes); }
Result cuMemFreeHost(char *start) { return cuMemFree_v2(start); }

Result cuMemsetD8Async(char *start, unsigned char value, size_t bytes, void *) {
    if (Result error = check_range(start, bytes)) return error;
    std::memset(start, value, bytes);
    return SUCCESS;
}

Result cuMemcpyHtoDAsync_v2(char *to, const char *from, size_t bytes, void *) {
    if (Result error = check_range(to, bytes)) return error;
    std::memcpy(to, from, bytes);
    uploaded_bytes += bytes;
    return SUCCESS;
}

Result cuMemcpyDtoHAsync_v2(char *to, char *from, size_t bytes, void *) {
    if (Result error = check_range(from, bytes)) return error;
    std::memcpy(to, from, bytes);
    to[0] ^= is_spoiled;
    is_spoiled = false;
    return SUCCESS;
}

// Kernels.

// The PTX is not run. It only says which module is meant, and so which library to load.
Result cuModuleLoadData(Module **module, const char *ptx) {
    if (Result error = check_context()) return error;
    for (const auto &file : std::filesystem::directory_iterator(PTX_FOLDER))
        if (read_file(file) == ptx) {
            void *library = dlopen((MODULE_FOLDER / file.path().stem().concat(".so")).c_str(), RTLD_NOW);
            if (!library) std::fprintf(stderr, "imitation: %s\n", dlerror());
            *module = new Module{ptx, library};
            return library ? SUCCESS : INVALID_IMAGE;
        }
    return INVALID_IMAGE;
}

Result cuModuleGetFunction(Function **function, Module *module, const char *kernel) {
    if (Result error = check_context()) return error;
    const std::string &ptx = module->ptx, name = kernel;
    auto *entry = (imitation::Entry *)dlsym(module->library, ("launch_" + name).c_str());
    if (!entry) return NOT_FOUND;
    *function = new Function{entry, ptx.find("mma.sync") != ptx.npos};
    const size_t header = ptx.find(".entry " + name + "("), bound = ptx.find(".maxntid", header);
    if (bound < ptx.find('{', header)) std::sscanf(&ptx[bound], ".maxntid %u", &(*function)->most_threads);
    return SUCCESS;
}

Result cuFuncGetAttribute(int *value, int attribute, Function *) {
    if (attribute != STATIC_SHARED) return NOT_SUPPORTED;
    *value = 0;
    return check_context();
}

Result cuFuncSetAttribute(Function *function, int attribute, int value) {
    if (attribute != MOST_DYNAMIC_SHARED) return NOT_SUPPORTED;
    if (value > ATTRIBUTES.at(MOST_SHARED)) return INVALID_VALUE;
    function->most_shared = value;
    return check_context();
}

Result cuLaunchKernel(Function *function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                      unsigned shared, void *, void **arguments, void **) {
    if (Result error = check_context()) return error;
    if (blocks == 0 || threads == 0 || threads > function->most_threads || shared > function->most_shared) return INVALID_VALUE;
    imitation::run_grid(function->entry, arguments[0], blocks, threads, shared);
    is_spoiled |= fault == "kernels" || (fault == "tensor cores" && function->uses_tensor_cores);
    return SUCCESS;
}

} // extern "C"
