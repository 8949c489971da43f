//! Errors that wait until every device knows of them.
//!
//! A device that failed alone would leave the others waiting in their next collective, until XLA ends
//! the process. So it gives a number in place of its error, and all devices raise the largest number.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use opsmith_core::{Error, ErrorKind, Result};

/// Nothing says when all devices have read an error, so the newest are kept.
const KEPT: usize = 1024;

static ERRORS: Mutex<VecDeque<(i64, Error)>> = Mutex::new(VecDeque::new());

/// It is 0 for success.
pub fn issue(outcome: Result<()>) -> i64 {
    let Err(error) = outcome else { return 0 };
    let mut errors = ERRORS.lock().unwrap_or_else(PoisonError::into_inner);
    // The devices may belong to several processes, whose tickets should differ.
    let last = errors.back().map_or(i64::from(std::process::id()) << 31, |(ticket, _)| *ticket);
    if errors.len() == KEPT {
        errors.pop_front();
    }
    errors.push_back((last + 1, error));
    last + 1
}

pub fn redeem(ticket: i64) -> Result<()> {
    if ticket == 0 {
        return Ok(());
    }
    let errors = ERRORS.lock().unwrap_or_else(PoisonError::into_inner);
    Err(match errors.iter().find(|(issued, _)| *issued == ticket) {
        Some((_, error)) => Error::new(error.kind(), error.to_string()),
        None => Error::new(ErrorKind::Runtime, "opsmith: an op failed in another process".into()),
    })
}
