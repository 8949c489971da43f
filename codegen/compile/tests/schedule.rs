//! What the scheduler must achieve, read from `explain`. `tests/random` checks the values that come out.

use std::fs;
use std::sync::LazyLock;

use opsmith_compile::{Source, check, cpu, cuda};
use opsmith_spec::model::Op;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

static OPS: LazyLock<Vec<Op>> = LazyLock::new(standard_ops);

fn ops_in(text: String) -> Vec<Op> {
    check(&[Source { path: "test.yaml".into(), text }]).unwrap()
}

fn standard_ops() -> Vec<Op> {
    let paths = fs::read_dir(format!("{ROOT}/op-defs")).unwrap().map(|it| it.unwrap().path());
    let files = paths.filter(|path| path.is_file());
    ops_in(files.map(|path| fs::read_to_string(path).unwrap()).collect())
}

fn standard_op(name: &str) -> &'static Op {
    OPS.iter().find(|op| op.signature.name == name).unwrap()
}

fn corpus(stem: &str) -> Vec<Op> {
    ops_in(fs::read_to_string(format!("{ROOT}/tests/random/corpus/{stem}.yaml")).unwrap())
}

/// The usual schedule, and then the one for short rows if there is one.
fn schedules(op: &Op) -> Vec<String> {
    let text = cpu::explain(op).unwrap().into_iter().find(|stage| stage.0 == "schedule").unwrap().1;
    text.split("# for many short rows").map(str::to_owned).collect()
}

fn schedule(op: &Op) -> String {
    schedules(op).swap_remove(0)
}

/// An op on the rows `x` and `ids`, with `y` equal to the last of some layers, each made from the one before.
fn layered(layers: usize, layer: &str) -> String {
    let mut text =
        "op: f\nargs: {x: 'T[..., n]', ids: 'I[..., n]'}\nreturns: {y: 'T[..., n]'}\n".to_owned();
    text += "grad_order: 0\nformula: |\n  a0[i] = x[ids[i]]\n";
    for number in 0..layers {
        let value =
            layer.replace("LAST", &format!("a{number}")).replace("NUMBER", &number.to_string());
        text += &format!("  a{0}: float[n]\n  a{0}[i] = {value}\n", number + 1);
    }
    text + &format!("  y[i] = a{layers}[i]\n")
}

#[test]
fn every_standard_op_and_gradient_takes_vectors_in_each_stage_for_many_rows() {
    // It sorts, by moving one element at a time.
    for op in OPS.iter().filter(|op| op.signature.name != "nms") {
        let text = schedule(op);
        for stage in
            text.split("# stage ").skip(1).filter(|stage| !stage.contains("unless (rows >="))
        {
            assert!(stage.contains(" in vectors("), "{}: stage {stage}", op.signature.name);
        }
    }
}

#[test]
fn threads_can_split_one_batch_element() {
    let has_core_axes =
        |op: &&Op| op.signature.args[0].tensor().is_some_and(|tensor| !tensor.axes.is_empty());
    // Each step of these needs all of the one before.
    let is_serial =
        |op: &Op| ["dtw", "lstm", "lfilter", "nms"].iter().any(|it| op.signature.name.contains(it));
    for op in OPS.iter().filter(has_core_axes).filter(|op| !is_serial(op)) {
        let text = schedule(op);
        for stage in text.split("# stage ").skip(1) {
            let has_core_loop = stage.matches("for ").count()
                > stage.matches("for row").count() + stage.matches("for each").count();
            assert!(
                !has_core_loop || stage.contains("threads may split"),
                "{}: stage {stage}",
                op.signature.name
            );
        }
    }
}

#[test]
fn no_temporary_holds_all_pairs_or_a_history_that_nothing_reads() {
    let temporaries = |name: &str| {
        let text = schedule(standard_op(name));
        text.lines()
            .filter(|line| line.starts_with("# temporary"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    for name in ["gaussian_sum", "_gaussian_sum_grad", "box_iou", "_box_iou_grad"] {
        assert!(
            !temporaries(name)
                .iter()
                .any(|line| line.contains("[n, m]") || line.contains("[m, n]")),
            "{name}"
        );
    }
    for name in ["linear_scan", "selective_scan", "dtw"] {
        let histories: Vec<String> =
            temporaries(name).into_iter().filter(|line| line.contains("[rows, ")).collect();
        assert!(
            !histories.is_empty() && histories.iter().all(|line| line.contains("keeps 2 steps")),
            "{histories:?}"
        );
    }
}

#[test]
fn a_history_larger_than_any_tensor_is_kept_for_one_block() {
    let scans = corpus("blocked_scans");
    let gradients = scans.iter().filter(|op| op.signature.name.ends_with("_grad"));
    for op in gradients.chain([standard_op("_selective_scan_grad")]) {
        let text = schedule(op);
        let is_history = |line: &&str| {
            line.starts_with("# temporary") && line.contains("h_") && line.contains("steps,")
        };
        let histories: Vec<&str> = text.lines().filter(is_history).collect();
        assert_eq!(histories.len(), 2, "{text}");
        assert!(histories.iter().all(|line| line.contains("keeps one block")), "{text}");
        assert!(histories.iter().any(|line| line.contains("keeps 2 steps")), "{text}");
    }
}

#[test]
fn a_cell_of_a_lattice_computes_its_slopes_once() {
    let text = schedule(standard_op("_dtw_grad"));
    for stage in text.split("# stage ").filter(|stage| stage.contains("descending")) {
        assert_eq!(stage.matches("(1.0 / ").count(), 1, "{stage}");
    }
}

#[test]
fn strided_windows_add_to_each_element_once() {
    for op in corpus("strided_windows").iter().chain([standard_op("_avg_pool1d_grad")]) {
        let text = schedule(op);
        assert!(!text.contains("wide"), "{text}");
    }
}

#[test]
fn the_gradient_of_a_starting_state_reads_only_the_first_step() {
    let text = schedule(standard_op("_lstm_grad"));
    let line = text.lines().find(|line| line.contains("grad_h0[")).unwrap();
    assert!(!line.contains("range(0, steps)"), "{line}");
}

#[test]
fn loops_are_cut_so_that_no_test_or_division_of_an_index_is_left() {
    let ropes = ["rope", "_rope_grad", "rotary_embedding", "unpack_int4"].map(standard_op);
    for op in corpus("interleaved").iter().chain(ropes) {
        let text = schedule(op);
        assert!(!["lazy(", " // ", " % ", "+="].iter().any(|left| text.contains(left)), "{text}");
    }
}

#[test]
fn groups_and_pairs_need_no_division_of_an_index() {
    let stems = ["group_norm", "quantize_groups", "unpack_int4", "rotary_embedding"];
    for op in OPS.iter().filter(|op| stems.iter().any(|stem| op.signature.name.contains(stem))) {
        let (text, source) = (schedule(op), cuda::emit(op, "op").unwrap().source);
        assert!(!text.contains(" // ") && !text.contains(" % "), "{text}");
        assert!(!source.contains("floor_div") && !source.contains("floor_mod"), "{source}");
    }
}

#[test]
fn an_option_that_is_off_costs_no_pass_over_a_row() {
    for name in ["cross_entropy", "_cross_entropy_grad"] {
        for stage in schedule(standard_op(name)).split("# stage ").skip(1) {
            let is_for_a_cap = stage.contains("if not((softcap is None)):");
            let is_for_smoothing = stage.contains("if (label_smoothing > 0.0):");
            let is_plain = !stage.contains("tanh(") && !stage.contains("sum(logits");
            assert!(
                !stage.contains("vectors(0, v)") || is_for_a_cap || is_for_smoothing || is_plain,
                "{stage}"
            );
        }
    }
}

#[test]
fn a_partial_rotation_overwrites_both_its_arguments() {
    let op = standard_op("rotary_embedding");
    for code in [cpu::emit(op).unwrap(), cuda::emit(op, "op").unwrap().launcher] {
        assert!(code.contains("overwrites: 3,"), "{code}");
    }
}

#[test]
fn no_loop_over_the_segments_meets_one_over_the_rows() {
    let stems = ["scatter_max", "segment_softmax"];
    for op in OPS.iter().filter(|op| stems.iter().any(|stem| op.signature.name.contains(stem))) {
        for stage in schedule(op).split("# stage ").skip(1) {
            assert!(!(stage.contains("(0, segments)") && stage.contains("(0, n)")), "{stage}");
        }
    }
}

#[test]
fn a_filter_takes_rows_as_lanes_and_its_gradient_scatters_nothing() {
    for band in
        ["k in range(1, min(m, t + 1)) for s in [t - k]", "s in range(max(0, t - m + 1), t)"]
    {
        let ops = ops_in(format!(
            "op: f\nargs: {{x: 'T[..., n]', a: 'T[m]'}}\nreturns: {{y: 'T[..., n]'}}\n\
             formula: y[t] = x[t] - sum(a[t - s] * y[s] for {band})"
        ));
        let [forward, backward] = [&ops[0], &ops[1]].map(schedule);
        assert!(forward.contains("in vectors(0, rows)"), "{forward}");
        assert!(!backward.contains("wide"), "{backward}");
    }
}

#[test]
fn an_image_that_data_samples_gets_its_channels_side_by_side() {
    for name in ["roi_align", "_roi_align_grad"] {
        let text = schedule(standard_op(name));
        assert!(text.contains("height, width]: real, axis 1 innermost"), "{text}");
    }
}

#[test]
fn a_layer_that_is_gathered_from_is_computed_once() {
    let text = schedule(&corpus("message_passing")[0]);
    assert!(text.contains("attempt(") && !text.contains("neighbours[neighbours["), "{text}");
}

#[test]
fn code_does_not_double_with_each_layer() {
    let layers = [
        "LAST[i] + LAST[ids[i]]",
        "LAST[i] + (LAST[i - 1] if i > 0 else 0) + (LAST[i + 1] if i + 1 < n else 0)",
        "(LAST[i] / 2 if x[i] > NUMBER else 1) + (sin(LAST[i]) if x[i] < NUMBER.5 else 2)",
        "tanh(LAST[i] / sum(LAST[j] ** 2 for j in range(n)))",
    ];
    for layer in layers {
        let [short, long] = [10, 20].map(|count| {
            cpu::emit(&ops_in(layered(count, layer))[0]).unwrap().split_whitespace().count()
        });
        assert!(long < 5 * short, "{layer}: {short} words, then {long}");
    }
}

#[test]
fn brackets_survive_printing() {
    let code = cpu::emit(&corpus("brackets")[0]).unwrap();
    assert!([" - (v_", " / (v_", "-(v_"].iter().all(|open| code.contains(open)), "{code}");
}

#[test]
fn an_op_on_rows_has_a_second_schedule_with_a_row_in_each_lane() {
    for name in ["softmax", "_softmax_grad", "layer_norm", "_rms_norm_grad", "cross_entropy"] {
        let text = &schedules(standard_op(name))[1];
        let lanes = text.matches(" in vectors(").count();
        assert!(lanes > 0 && lanes == text.matches(" in vectors(0, rows)").count(), "{text}");
    }
    for name in ["swiglu", "lfilter", "selective_scan"] {
        assert_eq!(schedules(standard_op(name)).len(), 1, "{name}");
    }
}

#[test]
fn even_and_odd_elements_are_stored_together() {
    for name in ["rotary_embedding", "unpack_int4"] {
        assert!(cpu::emit(standard_op(name)).unwrap().contains(".store_pairs("), "{name}");
    }
}

#[test]
fn weights_of_another_dtype_leave_the_dense_variants_to_the_rows() {
    let code = cpu::emit(standard_op("mixed_rms_norm")).unwrap();
    assert!(code.contains("let weight = frame.view::<S::Other, 1>"), "{code}");
    assert!(code.contains("let x = frame.rows_view::<S, 2>"), "{code}");
}
