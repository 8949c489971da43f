use opsmith::prelude::*;

#[custom_op]
fn nms<T: Float>(boxes: ArrayView2<T>, scores: ArrayView1<T>, threshold: f64) -> Vec<i64> {
    // The sort is stable, so the first of equal scores wins. Adding zero makes -0 equal to 0.
    let score = |index: usize| scores[index].as_f64() + 0.0;
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| score(b).total_cmp(&score(a)));

    let (mut kept, mut indices) = (Vec::new(), Vec::new());
    for index in order {
        let candidate = [0, 1, 2, 3].map(|corner| boxes[[index, corner]]);
        if !kept.iter().any(|&other| iou(candidate, other).as_f64() > threshold) {
            kept.push(candidate);
            indices.push(index as i64);
        }
    }
    indices
}

fn iou<T: Float>(a: [T; 4], b: [T; 4]) -> T {
    let area = |[x1, y1, x2, y2]: [T; 4]| (x2 - x1) * (y2 - y1);
    let overlap =
        |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(T::zero());
    let shared = overlap(0) * overlap(1);
    shared / (area(a) + area(b) - shared)
}
