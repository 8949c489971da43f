//! A gradient that goes through a table's statement still respects the table's shape.

use opsmith_reference::{Array, Data, Error, Fault, Value, run};
use opsmith_signature::DType;

use crate::library::Library;

#[test]
fn a_lookup_outside_its_table_is_an_error_in_the_gradient() {
    let formula = "e: float[2]\ne[r] = 3 * w[r + 1]\ny = e[q]";
    let library = Library::of_formula(r#"w: "T[v]", q: "I[...]""#, "T[...]", formula);
    let gradient = |id: i64| {
        let args = [
            Array::float64(&[4], vec![1.0; 4]),
            Array::new(DType::Int64, &[1], Data::Int(vec![id])),
            Array::float64(&[1], vec![1.0]),
        ];
        run(&library.ops[1], &args.map(Value::from))
    };
    assert_eq!(gradient(1).unwrap()[0].as_ref().unwrap().floats(), [0.0, 0.0, 3.0, 0.0]);
    for id in [-1, 2] {
        let error = gradient(id).unwrap_err();
        assert!(
            matches!(&error, Error::Fault(Fault::Index { tensor, .. }) if tensor == "e"),
            "{error:?}"
        );
    }
}
