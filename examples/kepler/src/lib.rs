use std::f64::consts::{PI, TAU};

use opsmith::{Error, custom_op};

/// Every dtype is solved in f64, and rounded once.
#[custom_op]
fn kepler(mean_anomaly: f64, eccentricity: f64) -> Result<f64, Error> {
    if !(0.0..1.0).contains(&eccentricity) {
        return Err(Error::value(format!("eccentricity is {eccentricity}, but must be in [0, 1)")));
    }
    // The solution is odd in M, and gains a whole turn when M does.
    let turns = (mean_anomaly / TAU).round() * TAU;
    let within = mean_anomaly - turns;
    Ok(turns + solve(within.abs(), eccentricity).copysign(within))
}

/// For M in [0, π], the equation is convex. So Newton's steps from above the root fall straight to
/// it, and the first that does not fall marks the limit of precision.
fn solve(mean: f64, e: f64) -> f64 {
    let mut anomaly = (mean + e).min(mean / (1.0 - e)).min(PI);
    loop {
        let next = anomaly - (anomaly - e * anomaly.sin() - mean) / (1.0 - e * anomaly.cos());
        if next < anomaly {
            anomaly = next;
        } else {
            return anomaly;
        }
    }
}
