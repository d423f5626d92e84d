//! Properties, control sources and bus messages.

use std::sync::mpsc;
use std::time::Duration;

use gst::ClockTime;
use gst::prelude::*;
use gst_controller::prelude::*;
use gst_controller::{DirectControlBinding, InterpolationControlSource};
use wienerdenoise_dsp::{Param, ParamType};
use wienerdenoise_testkit::*;

use crate::harness::*;

#[test]
fn property_names_types_defaults_and_mutability_are_stable() {
    let element = ElementHarness::new_mono("").element;
    let describe_property = |spec: &glib::ParamSpec| {
        let flags = spec.flags();
        let mutability =
            if flags.contains(gst::PARAM_FLAG_CONTROLLABLE | gst::PARAM_FLAG_MUTABLE_PLAYING) {
                "controllable"
            } else if flags.contains(gst::PARAM_FLAG_MUTABLE_READY) {
                "ready"
            } else {
                assert!(!flags.contains(glib::ParamFlags::WRITABLE));
                return format!("{} {} read-only", spec.name(), spec.value_type());
            };
        // An unset string does not serialize.
        let default = element
            .property_value(spec.name())
            .serialize()
            .unwrap_or("NULL".into());
        format!(
            "{}={default} {} {mutability}",
            spec.name(),
            spec.value_type()
        )
    };
    let mut properties: Vec<String> = element
        .list_properties()
        .iter()
        .filter(|spec| spec.owner_type() == element.type_())
        .map(describe_property)
        .collect();
    properties.sort();
    assert_eq!(
        properties,
        [
            "beta=1 gdouble controllable",
            "bypass=false gboolean controllable",
            "dereverb=false gboolean controllable",
            "floor=-30 gdouble controllable",
            "gamma=1 gdouble controllable",
            "isolate-voice=false gboolean controllable",
            "low-latency=false gboolean ready",
            "max-reduction=-1 gdouble controllable",
            "method=auto GstWienerDenoiseMethod ready",
            "model-path=NULL gchararray ready",
            "output-removed=false gboolean controllable",
            "per-channel=false gboolean ready",
            "smoothing=-1 gdouble controllable",
            "solver=non-negative GstWienerDenoiseSolver ready",
            "stages=2 guint ready",
            "stats GstStructure read-only",
        ]
    );
}

#[test]
fn enum_types_match_the_settings_table_and_values_round_trip() {
    let element = ElementHarness::new_mono("").element;
    for param in Param::ALL {
        let spec = param.spec();
        let max_value = param.format_value(*spec.param_type.range().end());
        element.set_property_from_str(spec.name, &max_value);
        let value = element.property_value(spec.name);
        let expected = glib::Value::deserialize(&max_value, value.type_()).unwrap();
        assert!(value.compare(&expected).unwrap().is_eq(), "{}", spec.name);

        if let ParamType::Choice(choices) = spec.param_type {
            let class = glib::EnumClass::with_type(value.type_()).unwrap();
            let actual: Vec<_> = class
                .values()
                .iter()
                .map(|value| (value.value(), value.nick(), value.name()))
                .collect();
            let expected: Vec<_> = (0..)
                .zip(choices)
                .map(|(index, choice)| (index, choice.name, choice.help))
                .collect();
            assert_eq!(actual, expected);
        }
    }
}

/// Sets `max-reduction` to 0 dB, and to 12 dB from `step_time`.
fn bind_reduction_step(element: &gst::Element, step_time: ClockTime) {
    let source = InterpolationControlSource::new();
    source.set(ClockTime::ZERO, 0.0);
    source.set(step_time, 12.0);
    element
        .add_control_binding(&DirectControlBinding::new_absolute(
            element,
            "max-reduction",
            &source,
        ))
        .unwrap();
}

#[test]
fn control_source_acts_at_its_stream_time_for_any_buffer_size() {
    let noise = generate_pink_noise(1, 96_000, SAMPLE_RATE_HZ, -36.0);
    let denoise_in_blocks = |block_samples| {
        let mut element = ElementHarness::new_mono("");
        bind_reduction_step(&element.element, ClockTime::from_seconds(11));
        let mut segment = gst::FormattedSegment::<ClockTime>::new();
        segment.set_time(ClockTime::from_seconds(10));
        element.push_event(gst::event::Segment::new(&segment));
        element.push_blocks(&noise, block_samples);
        collect_samples::<f32>(&element.finish_stream())
    };
    let denoised = denoise_in_blocks(96_000);
    assert!(denoised[..47_000] == noise[..47_000]);
    assert!((measure_reduction_db(&noise[49_000..], &denoised[49_000..]) - 12.0).abs() < 0.5);
    assert!(denoised == denoise_in_blocks(333));
}

#[test]
fn notify_handler_of_a_controlled_property_can_reenter_the_element() {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut element = ElementHarness::new_mono("");
        bind_reduction_step(&element.element, ClockTime::from_mseconds(50));
        element
            .element
            .connect_notify(Some("max-reduction"), move |element, _| {
                // This event takes the element's state lock.
                element
                    .static_pad("sink")
                    .unwrap()
                    .send_event(create_segment_event());
                let _ = sender.send(());
            });
        element.push_blocks(&[0f32; 4800], 480);
    });
    receiver.recv_timeout(Duration::from_secs(60)).unwrap();
}

#[test]
fn bypass_while_playing_outputs_the_input_with_the_same_latency() {
    let noisy = load_noisy_speech(SAMPLE_RATE_HZ).noisy;
    let mut element = ElementHarness::new_mono("");
    element.push_blocks(&noisy[..48_000], 480);
    element.element.set_property("bypass", true);
    element.push_blocks(&noisy[48_000..], 480);
    let denoised = collect_samples::<f32>(&element.finish_stream());
    assert!(denoised[49_000..] == noisy[49_000..] && denoised[..47_000] != noisy[..47_000]);
}

#[test]
fn stats_report_the_recent_and_the_average_levels() {
    let noise = generate_pink_noise(1, 48_000, SAMPLE_RATE_HZ, -36.0);
    let input = [&load_noisy_speech(SAMPLE_RATE_HZ).noisy[..192_000], &noise].concat();
    let mut element = ElementHarness::new_mono("");
    element.push_blocks(&input, 480);
    let output = collect_samples::<f32>(&element.finish_stream());
    let stats: gst::Structure = element.element.property("stats");
    let get_field = |name: &str| stats.get::<f64>(name).unwrap() as f32;
    for (prefix, start) in [("", input.len() - 4800), ("average-", 0)] {
        for (name, expected) in [
            ("input-level", measure_level_db(&input[start..])),
            ("output-level", measure_level_db(&output[start..])),
            (
                "reduction",
                measure_reduction_db(&input[start..], &output[start..]),
            ),
        ] {
            assert!(
                (get_field(&format!("{prefix}{name}")) - expected).abs() < 0.01,
                "{stats}"
            );
        }
    }
    assert!(
        get_field("voice-probability") < 0.2 && get_field("average-voice-probability") > 0.3,
        "{stats}"
    );
}

/// Runs a short pipeline, and returns its first error, warning or EOS message.
fn wait_for_first_message(settings: &str) -> gst::Message {
    register_plugin();
    let pipeline = gst::parse::launch(&format!(
        "audiotestsrc num-buffers=2 ! wienerdenoise {settings} ! fakesink"
    ))
    .unwrap();
    let _ = pipeline.set_state(gst::State::Playing);
    let message_types = [
        gst::MessageType::Error,
        gst::MessageType::Warning,
        gst::MessageType::Eos,
    ];
    let message = pipeline
        .bus()
        .unwrap()
        .timed_pop_filtered(ClockTime::NONE, &message_types)
        .unwrap();
    pipeline.set_state(gst::State::Null).unwrap();
    message
}

fn extract_error(message: &gst::Message) -> glib::Error {
    match message.view() {
        gst::MessageView::Error(error) => error.error(),
        gst::MessageView::Warning(warning) => warning.error(),
        _ => panic!("expected an error or a warning, found {message:?}"),
    }
}

#[test]
fn unusable_model_is_a_bus_error_with_its_cause() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let error = extract_error(&wait_for_first_message(&format!("model-path=\"{path}\"")));
    assert_eq!(
        error.message(),
        format!("cannot use the model {path}: the file is not a wienerdenoise model")
    );

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/models/gmm.model");
    let message = wait_for_first_message(&format!("method=neural model-path=\"{path}\""));
    assert_eq!(message.type_(), gst::MessageType::Error);
    assert!(extract_error(&message).matches(gst::LibraryError::Settings));
}

#[test]
fn setting_that_the_method_ignores_is_a_warning() {
    let message = wait_for_first_message("stages=3");
    assert_eq!(message.type_(), gst::MessageType::Warning);
    assert!(
        extract_error(&message)
            .message()
            .starts_with("stages has no effect")
    );
    assert_eq!(
        wait_for_first_message("stages=3 method=gmm").type_(),
        gst::MessageType::Eos
    );
}

#[test]
fn changing_a_structural_property_while_playing_is_a_warning() {
    let element = ElementHarness::new_mono("");
    let bus = gst::Bus::new();
    element.element.set_bus(Some(&bus));
    for (name, value, expects_warning) in [
        ("beta", "2", false),
        ("method", "auto", false),
        ("method", "gmm", true),
        ("model-path", "my.model", true),
    ] {
        element.element.set_property_from_str(name, value);
        let warning = bus.pop_filtered(&[gst::MessageType::Warning]);
        assert_eq!(warning.is_some(), expects_warning, "{name}={value}");
        if let Some(warning) = warning {
            assert!(
                extract_error(&warning)
                    .message()
                    .starts_with(&format!("{name} cannot change"))
            );
        }
    }
}
