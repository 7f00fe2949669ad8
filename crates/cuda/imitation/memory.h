// Memory that shows its misuse: it starts as NaNs, and the first byte past its end is not mapped.
#pragma once

#include <cstring>
#include <new>
#include <sys/mman.h>

namespace imitation {

inline void fill_with_nans(void *start, size_t bytes) { std::memset(start, 0xff, bytes); }

class GuardedMemory {
    // A multiple of any page size, and longer than the strides by which a kernel might overshoot.
    static constexpr size_t GUARD = 1 << 20;
    size_t usable;
    char *mapping;

  public:
    const size_t bytes;

    explicit GuardedMemory(size_t bytes) : usable((bytes + GUARD - 1) / GUARD * GUARD), bytes(bytes) {
        mapping = (char *)mmap(nullptr, usable + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping == MAP_FAILED || mprotect(mapping + GUARD, usable, PROT_READ | PROT_WRITE)) throw std::bad_alloc();
        fill_with_nans(start(), bytes);
    }
    GuardedMemory(const GuardedMemory &) = delete;
    ~GuardedMemory() { munmap(mapping, usable + 2 * GUARD); }

    char *start() const { return mapping + GUARD + usable - bytes; }
};

} // namespace imitation
