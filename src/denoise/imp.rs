//! The element's states, caps, events and queries.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use gst::prelude::*;
use gst_audio::subclass::prelude::*;
use gst_audio::{AudioCapsBuilder, AudioInfo};
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::base_transform::GenerateOutputSuccess;
use once_cell::sync::Lazy;
use wienerdenoise_dsp::model::{ModelError, ModelFileError};
use wienerdenoise_dsp::{CHANNEL_COUNTS, DenoiserConfig, Param, SAMPLE_RATES_HZ};

use super::properties;
use super::shared_settings::SharedSettings;
use super::stats::StreamStats;
use super::stream::{Controller, FORMATS, Stream, StreamError};
use super::timestamps::compute_duration;

static CAT: Lazy<gst::DebugCategory> = Lazy::new(|| {
    gst::DebugCategory::new(
        "wienerdenoise",
        gst::DebugColorFlags::empty(),
        Some("Speech denoiser"),
    )
});

/// A latency query before negotiation is answered for this rate.
const DEFAULT_SAMPLE_RATE_HZ: u32 = 48_000;

#[derive(Default)]
struct State {
    config: Option<DenoiserConfig>,
    stream: Option<Box<Stream>>,
}

#[derive(Default)]
pub struct WienerDenoise {
    settings: SharedSettings,
    model_path: Mutex<Option<String>>,
    stats: Mutex<StreamStats>,
    latency_ns: AtomicU64,
    is_started: AtomicBool,
    /// Locked only by the streaming thread, and by state changes while that thread is stopped.
    state: Mutex<State>,
}

/// A panic in a property setter aborts the application, so a poisoned lock must not cause one.
fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn create_model_error_message(error: ModelFileError) -> gst::ErrorMessage {
    match error.cause {
        ModelError::IncompatibleMethod { .. } => {
            gst::error_msg!(gst::LibraryError::Settings, ("{}", error))
        }
        ModelError::Io(_) | ModelError::NotRegularFile => {
            gst::error_msg!(gst::ResourceError::OpenRead, ("{}", error))
        }
        _ => gst::error_msg!(gst::ResourceError::Read, ("{}", error)),
    }
}

impl WienerDenoise {
    /// Runs `operation` on the stream with the latest settings, and posts any error on the bus.
    fn with_stream(
        &self,
        operation: impl FnOnce(&mut Stream) -> Result<Option<gst::Buffer>, StreamError>,
    ) -> Result<Option<gst::Buffer>, gst::FlowError> {
        // The stream leaves the mutex, because `operation` can run the application's `notify`
        // handlers. GStreamer's stream lock already serializes the callers.
        let stream = lock_ignoring_poison(&self.state).stream.take();
        let mut stream = stream.ok_or(gst::FlowError::NotNegotiated)?;
        if let Some(settings) = self.settings.take_changed_settings() {
            stream.update_settings(&settings);
        }
        let result = operation(&mut stream);
        // The streaming thread never waits for a reader of `stats`.
        if let Ok(Some(_)) = result
            && let Ok(mut stats) = self.stats.try_lock()
        {
            *stats = stream.stats();
        }
        lock_ignoring_poison(&self.state).stream = Some(stream);
        result.map_err(|error| {
            gst::element_imp_error!(self, gst::StreamError::Format, ("{}", error));
            gst::FlowError::Error
        })
    }

    fn push_tail(&self) -> Result<(), gst::FlowError> {
        if let Some(tail) = self.with_stream(Stream::drain_buffers)? {
            self.obj().src_pad().push(tail)?;
        }
        Ok(())
    }

    /// Sets the controlled properties to their values at `timestamp`.
    fn sync_controlled_properties(&self, timestamp: gst::ClockTime) {
        let segment = self.obj().segment();
        if let Some(segment) = segment.downcast_ref::<gst::ClockTime>()
            && let Some(stream_time) = segment.to_stream_time(timestamp)
        {
            // This fails only before a control source's first value, and leaves the property as is.
            let _ = self.obj().sync_values(stream_time);
        }
    }

    fn warn_if_started(&self, property_name: &str) {
        if self.is_started.load(Ordering::Relaxed) {
            gst::element_imp_warning!(
                self,
                gst::LibraryError::Settings,
                (
                    "{} cannot change while the element is paused or playing; the new value takes effect after it returns to the READY state",
                    property_name
                )
            );
        }
    }
}

#[glib::object_subclass]
impl ObjectSubclass for WienerDenoise {
    const NAME: &'static str = "GstWienerDenoise";
    type Type = super::WienerDenoise;
    type ParentType = gst_audio::AudioFilter;
}

impl ObjectImpl for WienerDenoise {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<Vec<glib::ParamSpec>> = Lazy::new(properties::create_specs);
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        let Ok(param) = Param::find_by_name(spec.name()) else {
            let model_path: Option<String> = value.get().unwrap_or_default();
            let previous = std::mem::replace(
                &mut *lock_ignoring_poison(&self.model_path),
                model_path.clone(),
            );
            if previous != model_path {
                self.warn_if_started(spec.name());
            }
            return;
        };
        if let Some(number) = properties::convert_to_number(param, value)
            && number != self.settings.load_value(param)
        {
            self.settings.store_value(param, number);
            if !param.spec().is_runtime_mutable {
                self.warn_if_started(spec.name());
            }
        }
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        if let Ok(param) = Param::find_by_name(spec.name()) {
            properties::convert_to_value(param, self.settings.load_value(param), spec)
        } else if spec.name() == properties::STATS {
            let stats = *lock_ignoring_poison(&self.stats);
            stats.to_structure().to_value()
        } else {
            lock_ignoring_poison(&self.model_path).to_value()
        }
    }
}

impl GstObjectImpl for WienerDenoise {}

impl ElementImpl for WienerDenoise {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: Lazy<gst::subclass::ElementMetadata> = Lazy::new(|| {
            gst::subclass::ElementMetadata::new(
                "Wiener speech denoiser",
                "Filter/Effect/Audio",
                "Removes background noise from speech",
                "The wienerdenoise authors",
            )
        });
        Some(&METADATA)
    }
}

impl BaseTransformImpl for WienerDenoise {
    const MODE: BaseTransformMode = BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let model_path = lock_ignoring_poison(&self.model_path).clone();
        let config = DenoiserConfig::load(
            self.settings.load_settings(),
            model_path.as_deref().map(Path::new),
        )
        .map_err(create_model_error_message)?;
        for warning in config.warnings() {
            gst::element_imp_warning!(self, gst::LibraryError::Settings, ("{}", warning));
        }
        let latency_samples = config.latency_samples(DEFAULT_SAMPLE_RATE_HZ);
        let latency = compute_duration(latency_samples as u64, DEFAULT_SAMPLE_RATE_HZ);
        self.latency_ns.store(latency.nseconds(), Ordering::Relaxed);
        *lock_ignoring_poison(&self.stats) = StreamStats::default();
        *lock_ignoring_poison(&self.state) = State {
            config: Some(config),
            stream: None,
        };
        self.is_started.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.is_started.store(false, Ordering::Relaxed);
        *lock_ignoring_poison(&self.state) = State::default();
        Ok(())
    }

    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        let Some(buffer) = self.take_queued_buffer() else {
            return Ok(GenerateOutputSuccess::NoOutput);
        };
        if buffer.flags().contains(gst::BufferFlags::DISCONT) {
            self.push_tail()?;
        }
        let controller: Controller = &|timestamp| {
            self.sync_controlled_properties(timestamp);
            self.settings.take_changed_settings()
        };
        let controller = self
            .obj()
            .has_active_control_bindings()
            .then_some(controller);
        let output = self.with_stream(|stream| stream.process_buffer(&buffer, controller))?;
        Ok(output.map_or(
            GenerateOutputSuccess::NoOutput,
            GenerateOutputSuccess::Buffer,
        ))
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        use gst::EventView::{Caps, Eos, FlushStop, Gap, Segment, SegmentDone, StreamStart};
        let requires_drain = match event.view() {
            Eos(_) | Gap(_) | Segment(_) | SegmentDone(_) | StreamStart(_) => true,
            Caps(caps) => self
                .obj()
                .sink_pad()
                .current_caps()
                .is_some_and(|current| current != *caps.caps()),
            FlushStop(_) => {
                if let Some(stream) = &mut lock_ignoring_poison(&self.state).stream {
                    stream.clear_buffers();
                }
                false
            }
            _ => false,
        };
        if requires_drain && let Err(flow) = self.push_tail() {
            gst::debug!(CAT, imp = self, "no tail was pushed: {flow}");
        }
        self.parent_sink_event(event)
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        let is_source_pad = direction == gst::PadDirection::Src;
        // Pull mode has no EOS event to drain the tail on, and its byte ranges assume no buffering.
        if is_source_pad && let gst::QueryViewMut::Scheduling(query) = query.view_mut() {
            query.add_scheduling_modes([gst::PadMode::Push]);
            return true;
        }
        let is_answered = BaseTransformImplExt::parent_query(self, direction, query);
        if is_answered
            && is_source_pad
            && let gst::QueryViewMut::Latency(query) = query.view_mut()
        {
            let latency = gst::ClockTime::from_nseconds(self.latency_ns.load(Ordering::Relaxed));
            let (is_live, min, max) = query.result();
            query.set(
                is_live,
                min.saturating_add(latency),
                max.map(|max| max.saturating_add(latency)),
            );
        }
        is_answered
    }
}

impl AudioFilterImpl for WienerDenoise {
    fn allowed_caps() -> &'static gst::Caps {
        static CAPS: Lazy<gst::Caps> = Lazy::new(|| {
            AudioCapsBuilder::new()
                .format_list(FORMATS.map(|(format, _)| format))
                .rate_range(*SAMPLE_RATES_HZ.start() as i32..=*SAMPLE_RATES_HZ.end() as i32)
                .channels_range(*CHANNEL_COUNTS.start() as i32..=*CHANNEL_COUNTS.end() as i32)
                .build()
        });
        &CAPS
    }

    fn setup(&self, info: &AudioInfo) -> Result<(), gst::LoggableError> {
        let latency_ns = {
            let state = &mut *lock_ignoring_poison(&self.state);
            let config = state
                .config
                .as_ref()
                .ok_or_else(|| gst::loggable_error!(CAT, "the element is not started"))?;
            let previous = state.stream.take().map(|stream| *stream);
            let mut stream = Stream::new(config, info, previous)
                .map_err(|error| gst::loggable_error!(CAT, "{error}"))?;
            stream.update_settings(&self.settings.load_settings());
            state.stream.insert(Box::new(stream)).latency().nseconds()
        };
        if self.latency_ns.swap(latency_ns, Ordering::Relaxed) != latency_ns {
            // This fails only if the element has no bus.
            let _ = self
                .obj()
                .post_message(gst::message::Latency::builder().src(&*self.obj()).build());
        }
        Ok(())
    }
}
