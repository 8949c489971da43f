//! Python's numbers and strings. Each scanner gives the token and its length.

use super::lexer::Lexeme;
use super::name::continues_name;

pub fn number(rest: &str) -> (Lexeme, usize) {
    let radix = match rest.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    let mut previous = ' ';
    let length = rest.find(|c| {
        let signs_exponent = radix == 10 && matches!((previous, c), ('e' | 'E', '+' | '-'));
        previous = c;
        !(continues_name(c) || c == '.' || signs_exponent)
    });
    let written = &rest[..length.unwrap_or(rest.len())];
    let token = parse_number(if radix == 10 { written } else { &written[2..] }, radix);
    let invalid = || Lexeme::Invalid {
        message: "this is not a number".to_owned(),
        help: Some("numbers look like `12`, `0.5` or `1e-6`, and a product needs its `*`"),
    };
    (token.unwrap_or_else(invalid), written.len())
}

fn parse_number(written: &str, radix: u32) -> Option<Lexeme> {
    let is_digit = |c: char| c.is_digit(radix);
    let separators_fit = written.match_indices('_').all(|(at, _)| {
        (at == 0 || written[..at].ends_with(is_digit)) && written[at + 1..].starts_with(is_digit)
    });
    let digits = written.replace('_', "");
    if !separators_fit || digits.is_empty() {
        return None;
    }
    if !digits.chars().all(is_digit) {
        return digits.parse().ok().filter(|_| radix == 10).map(Lexeme::Float);
    }
    // Whatever overflows here is refused later, as too large for an int64.
    let value = i128::from_str_radix(&digits, radix).unwrap_or(i128::MAX);
    let has_leading_zero = radix == 10 && value != 0 && digits.starts_with('0');
    (!has_leading_zero).then_some(Lexeme::Int(value))
}

pub fn string(rest: &str, quote: char) -> (Lexeme, usize) {
    let invalid = |message: &str, help| Lexeme::Invalid { message: message.to_owned(), help };
    let mut value = Some(String::new());
    let mut chars = rest.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        let c = match c {
            '\n' | '\r' => break,
            '\\' => escape(&mut chars.by_ref().map(|(_, c)| c)),
            _ if c == quote => {
                let help = Some("write a backslash as `\\\\`");
                let bad_escape = || invalid("this string holds an unknown escape", help);
                return (value.map_or_else(bad_escape, Lexeme::Str), at + 1);
            }
            _ => Some(c),
        };
        match (&mut value, c) {
            (Some(value), Some(c)) => value.push(c),
            _ => value = None,
        }
    }
    (invalid("this string is never closed", None), rest.find(['\n', '\r']).unwrap_or(rest.len()))
}

fn escape(chars: &mut impl Iterator<Item = char>) -> Option<char> {
    let digits = match chars.next()? {
        c @ ('\\' | '\'' | '"') => return Some(c),
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code = (0..digits).try_fold(0, |code, _| Some(code << 4 | chars.next()?.to_digit(16)?));
    char::from_u32(code?)
}
