//! The demos whose data comes from a known rule and seeded noise.

use std::ops::ControlFlow;

use anyhow::{Result, bail};
use monolayer::{Error, Matrix, Metrics, random::Random};
use serde_json::json;

use super::lesson::Lesson;
use crate::{
    document::{percent, significant},
    report,
    trained::Trained,
};

const DESCENT: &str = "points.csv --solver gd --lr 0.1 --epochs 100 --test-size 0.2";

fn csv(header: &str, rows: usize, mut row: impl FnMut(usize, &mut Random) -> String) -> String {
    let mut random = Random::new(1);
    (0..rows).fold(format!("{header}\n"), |text, index| text + &row(index, &mut random) + "\n")
}

fn line_points() -> String {
    csv("x,y", 100, |_, random| {
        let x = 10.0 * random.uniform();
        format!("{x:.3},{:.3}", 2.0 * x + 1.0 + random.normal())
    })
}

fn accuracy(trained: &Trained) -> String {
    if let Metrics::Classes(metrics) = trained.scored().metrics {
        percent(metrics.accuracy)
    } else {
        String::new()
    }
}

pub(super) fn line(lesson: &mut Lesson) -> Result<()> {
    lesson.say("A hundred points are generated from y = 2x + 1 plus noise. Gradient descent moves a line towards the least squared error; without --solver gd, it is solved for directly.");
    let model = lesson.train("gd", DESCENT, &line_points())?.fit.model;
    lesson.say(format!("The fitted line is y = {:.2}x + {:.2}.", model.weights[0][0], model.bias[0]));
    Ok(())
}

pub(super) fn plane(lesson: &mut Lesson) -> Result<()> {
    lesson.say("With two features the model is a plane. These 200 points are generated from y = 3a − 2b + 5 plus noise.");
    let points = csv("a,b,y", 200, |_, random| {
        let (a, b) = (10.0 * random.uniform(), 10.0 * random.uniform());
        format!("{a:.3},{b:.3},{:.3}", 3.0 * a - 2.0 * b + 5.0 + 1.5 * random.normal())
    });
    let model = lesson.train("gd", DESCENT, &points)?.fit.model;
    let (a, b, bias) = (model.weights[0][0], -model.weights[0][1], model.bias[0]);
    lesson.say(format!("The fitted plane is y = {a:.2}a − {b:.2}b + {bias:.2}."));
    Ok(())
}

pub(super) fn draft(lesson: &mut Lesson) -> Result<()> {
    lesson.say(
        "Will a basketball player be drafted? Logistic regression turns points, rebounds and assists per game into \
         a probability. The 400 players are generated, not real.",
    );
    let players = csv("points,rebounds,assists,drafted", 400, |_, random| {
        let [points, rebounds, assists] = [(13.0, 5.0), (5.5, 2.2), (3.5, 1.6)]
            .map(|(mean, spread)| f64::max(mean + spread * random.normal(), 0.0));
        let standing = 0.45 * points + 0.6 * rebounds + 0.8 * assists + 1.2 * random.normal();
        format!("{points:.1},{rebounds:.1},{assists:.1},{}", if standing > 13.0 { "yes" } else { "no" })
    });
    let model = lesson.train("default", "players.csv --target drafted --test-size 0.25", &players)?.fit.model;
    let prospects = [8.0, 3.0, 2.0, 15.0, 6.0, 3.5, 22.0, 8.0, 5.0];
    let chances = model.predictor().predict(Matrix::new(&prospects[..], 3)?)?;
    lesson.say("For three new players, the chance of being drafted:");
    let row = |(player, chances): (&[f64], &[f64])| {
        player.iter().map(|x| format!("{x:.1}")).chain([percent(chances[1])]).collect()
    };
    lesson.document.table(
        &["points", "rebounds", "assists", "drafted"],
        prospects.chunks(3).zip(chances.chunks(2)).map(row),
    );
    Ok(())
}

pub(super) fn perceptron(lesson: &mut Lesson) -> Result<()> {
    lesson.say(
        "Rosenblatt's perceptron looks at one point at a time. If the point is on the wrong side of its line, or on it, \
         it adds the point to its weights or subtracts it, by the point's class. It stops after an epoch with no \
         mistake, which must come if some line parts the classes. These 80 generated points leave a lane along a + b = 10.",
    );
    let points = |lane: f64, noise: f64| {
        csv("a,b,side", 80, |_, random| {
            loop {
                let (a, b) = (10.0 * random.uniform(), 10.0 * random.uniform());
                if (a + b - 10.0).abs() >= lane {
                    let side = if a + b + noise * random.normal() > 10.0 { "above" } else { "below" };
                    break format!("{a:.2},{b:.2},{side}");
                }
            }
        })
    };
    let parted = points(0.3, 0.0);
    lesson.train("separable", "lane.csv --model perceptron --scale none", &parted)?;

    lesson.say("It keeps the first line that works, however near that comes to a point. An SVM also wants room on both sides, and has one best line:");
    let job = lesson.prepare("lane.csv --model svm", &parted)?;
    let svm = lesson.fit("svm", job)?;
    let (weights, bias) = (&svm.fit.model.weights[0], svm.fit.model.bias[0]);
    lesson.say(format!("Its line is a + {:.2}b = {:.2}.", weights[1] / weights[0], -bias / weights[0]));
    lesson.document.figures(report::picture(&svm.scored())?.into_iter().collect());

    lesson.say("Where the classes overlap, no line is free of mistakes, and the rule never settles:");
    let job = lesson.prepare("overlap.csv --model perceptron --epochs 50", &points(0.0, 2.0))?;
    let restless = lesson.fit("overlapping", job)?;
    let (least, most) =
        restless.fit.losses.iter().fold((1.0, 0.0), |(least, most), &x| (x.min(least), x.max(most)));
    lesson.say(format!(
        "Its share of mistakes wanders between {} and {}, and the command warns. For such data, use logistic or svm.",
        percent(least),
        percent(most)
    ));
    lesson.document.figures(
        report::picture(&restless.scored())?.into_iter().chain([report::descent(&restless)?]).collect(),
    );
    Ok(())
}

pub(super) fn learning_rate(lesson: &mut Lesson) -> Result<()> {
    lesson.say("Gradient descent moves the weights against the gradient, by a step that you choose. Here are three steps on the points of the line demo.");
    let points = line_points();
    let mut curves = Vec::new();
    for (name, step) in [("too small", 0.005), ("right", 0.3), ("too large", 2.1)] {
        let job = lesson.prepare(&format!("points.csv --solver gd --epochs 50 --lr {step}"), &points)?;
        let mut losses = Vec::new();
        let watched = monolayer::fit_observed(&job.training().dataset()?, &job.settings, &mut |progress| {
            losses.push(progress.objective);
            ControlFlow::Continue(())
        });
        match watched {
            Ok(_) => {
                losses = lesson.fit(name, job)?.fit.losses;
                let (first, last) = (significant(losses[0], 4), significant(losses[losses.len() - 1], 4));
                lesson.say(format!("With a step that is {name}, the loss goes from {first} to {last}."));
            }
            Err(error @ Error::Diverged { .. }) => {
                lesson.say(format!("A step that is {name} overshoots further each time, and the command stops with an error: {error}."));
                lesson.runs.push(json!({ "run": name, "error": error.to_string() }));
                losses.retain(|loss| loss.is_finite());
            }
            Err(error) => bail!(error),
        }
        curves.push((format!("{name}: {step}"), losses));
    }
    let curves: Vec<(&str, &[f64])> = curves.iter().map(|(name, losses)| (&**name, &**losses)).collect();
    let figure =
        report::loss_curves(("epoch", "objective"), &curves, "The same data and start, with three steps.")?;
    lesson.document.figures(vec![figure]);
    let job = lesson.prepare("points.csv", &points)?;
    let best = significant(lesson.fit("default", job)?.fit.objective, 4);
    lesson.say(format!("The default solver needs no step, and goes straight to the least loss, {best}."));
    Ok(())
}

pub(super) fn xor(lesson: &mut Lesson) -> Result<()> {
    lesson.say("Four generated clusters, where the class is 1 if exactly one of a and b is high. One layer draws one straight boundary, and none separates these.");
    let clusters = |header, with_product: bool| {
        csv(header, 200, |index, random| {
            let (high_a, high_b) = (index % 2, index / 2 % 2);
            let [a, b] = [high_a, high_b].map(|high| 2.0 * high as f64 - 1.0 + 0.25 * random.normal());
            let product = if with_product { format!("{:.3},", a * b) } else { String::new() };
            format!("{a:.3},{b:.3},{product}{}", high_a ^ high_b)
        })
    };
    let plain = accuracy(&lesson.train("a and b", "xor.csv", &clusters("a,b,class", false))?);
    lesson.say(format!(
        "The fit has converged, yet its accuracy is {plain}: more training cannot help. A hidden layer could, and so \
         can a feature that you make yourself. With the product a × b as a third column:"
    ));
    let job = lesson.prepare("xor-with-product.csv", &clusters("a,b,ab,class", true))?;
    let helped = accuracy(&lesson.fit("with their product", job)?);
    lesson.say(format!("The accuracy is now {helped}."));
    Ok(())
}
