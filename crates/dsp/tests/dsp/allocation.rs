//! Processing never allocates, and memory per channel is bounded.

use allocation_counter::measure;
use wienerdenoise_dsp::{InputBuffer, OutputBuffer};
use wienerdenoise_testkit::*;

use crate::{create_denoiser, list_modes};

#[test]
fn processing_never_allocates() {
    let changed_settings = "gamma=0.5 beta=2 dereverb=true isolate-voice=true"
        .parse()
        .unwrap();
    for (sample_rate_hz, per_channel) in [(44_100, true), (48_000, false)] {
        let speech = &load_noisy_speech(sample_rate_hz).noisy[..48_000];
        let noisy = [
            speech,
            &generate_silence(0.1, sample_rate_hz),
            &[f32::NAN; 100],
        ]
        .concat();
        let stereo = interleave_channels(&[&noisy, &noisy]);
        let input = InputBuffer::interleaved(&stereo, 2);
        let mut denoised = vec![0.0; 2 * stereo.len()];
        for mode in list_modes() {
            let mut output = OutputBuffer::interleaved(&mut denoised, 2);
            let mut denoiser = create_denoiser(
                &format!("{mode} per-channel={per_channel}"),
                sample_rate_hz,
                2,
            );
            let allocations = measure(|| {
                denoiser.process_delayed_block(&input, &mut output).unwrap();
                denoiser.reset_state();
                denoiser.update_settings(&changed_settings);
                denoiser.prime_estimator(&stereo[..4000]);
                denoiser.process_aligned_block(&input, &mut output).unwrap();
                denoiser.drain_buffers(&mut output).unwrap();
                denoiser.take_statistics();
            });
            assert_eq!(allocations.count_total, 0, "{mode} at {sample_rate_hz} Hz");
        }
    }
}

#[test]
fn memory_is_below_one_megabyte_per_channel() {
    for mode in list_modes() {
        // The first denoiser also parses the built-in model, which all streams share.
        create_denoiser(&mode, 48_000, 1);
        for (sample_rate_hz, channel_count) in [(48_000, 1), (192_000, 1), (192_000, 64)] {
            let mut denoiser = None;
            let bytes =
                measure(|| denoiser = Some(create_denoiser(&mode, sample_rate_hz, channel_count)))
                    .bytes_current;
            assert!(
                (1..1_000_000 * channel_count as i64).contains(&bytes),
                "{mode} at {sample_rate_hz} Hz: {bytes} bytes"
            );
        }
    }
}
