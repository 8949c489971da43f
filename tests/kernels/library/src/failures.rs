use opsmith::prelude::*;

/// Fails at each negative element.
#[custom_op]
fn fragile<T: Float>(x: T, how: &str) -> Result<T, Error> {
    match how {
        _ if x >= T::zero() => Ok(x),
        "error" => Err(format!("{x} is negative"))?,
        "value" => Err(Error::value(format!("{x} is negative"))),
        "index" => Err(Error::index(format!("{x} is negative"))),
        "parse" => Ok(T::from_f64("minus".parse()?)),
        "panic" => panic!("{x} is negative"),
        _ => std::panic::panic_any(7),
    }
}

#[custom_op]
fn wrong_length<T: Float>(x: &[T]) -> Vec<T> {
    x[1..].to_vec()
}
