//! Length, alignment, channel order, codec and bit rate in each format.

use wienerdenoise_testkit::*;

use crate::test_directory::*;

const FORMAT_ENTRIES: &str =
    "format=format_name:stream=codec_name,sample_rate,channels,bits_per_raw_sample";

#[test]
fn lossless_files_keep_their_format_and_every_sample() {
    let directory = TestDirectory::with_noisy_speech();
    for (name, options) in [
        ("u8.wav", "-c:a pcm_u8 -ar 8000"),
        ("stereo.wav", "-c:a pcm_s16le -ar 44100 -ac 2"),
        ("s24.wav", "-c:a pcm_s24le -ar 96000"),
        ("s32.wav", "-c:a pcm_s32le -ac 6"),
        ("s64.wav", "-c:a pcm_s64le"),
        ("f64.wav", "-c:a pcm_f64le"),
        ("rf64.wav", "-rf64 always"),
        ("mulaw.wav", "-c:a pcm_mulaw -ar 8000"),
        ("one-sample.wav", "-af atrim=end_sample=1"),
        ("s16.flac", "-sample_fmt s16 -ar 22050 -ac 2"),
        ("s24.flac", "-sample_fmt s32"),
        ("flac.ogg", "-c:a flac"),
        ("alac.m4a", "-c:a alac"),
        ("alac.mka", "-c:a alac"),
        ("alac.caf", "-c:a alac"),
        ("s24.aiff", "-c:a pcm_s24be"),
        ("float.wv", ""),
    ] {
        directory.run_ffmpeg(&format!("-t 1 -i noisy.wav {options} {name}"));
        directory.run_without_messages(&format!("clean {UNITY} {name} out/"));
        let output = format!("out/{name}");
        assert_eq!(
            directory.probe_entries(&output, FORMAT_ENTRIES),
            directory.probe_entries(name, FORMAT_ENTRIES)
        );
        let snr_db = measure_snr_db(
            &directory.decode_with_ffmpeg(name),
            &directory.decode_with_ffmpeg(&output),
        );
        assert!(snr_db > 130.0, "{name}: {snr_db} dB");
    }
}

#[test]
fn lossy_files_keep_their_length_and_alignment_in_both_directions() {
    let directory = TestDirectory::new();
    let original = &load_fullband_speech(RATE_HZ)[9000..105_123];
    directory.write_mono("in.wav", original);
    for extension in ["mp3", "opus", "ogg", "m4a"] {
        directory.run_without_messages(&format!("clean {UNITY} in.wav ours.{extension}"));
        directory.run_without_messages(&format!("clean {UNITY} ours.{extension} back.wav"));
        let mut results = vec![directory.decode_independently("back.wav")];
        if extension != "m4a" {
            results.push(directory.decode_independently(&format!("ours.{extension}")));
        }
        for samples in results {
            assert_eq!(samples.len(), original.len(), "{extension}");
            assert!(measure_snr_db(original, &samples) > 15.0, "{extension}");
        }
    }
    assert_eq!(
        directory.probe_entries("ours.m4a", "stream=duration_ts"),
        "duration_ts=96123\n"
    );
}

#[test]
fn directory_output_keeps_container_codec_bit_rate_and_alignment() {
    let directory = TestDirectory::with_noisy_speech();
    for (name, options) in [
        ("high.mp3", "-b:a 320k"),
        ("low.mp3", "-b:a 32k -ar 16000"),
        ("book.m4b", "-b:a 128k"),
        ("raw.aac", "-b:a 96k"),
        ("raw.ac3", "-b:a 256k"),
        ("voice.webm", "-c:a libopus -b:a 160k"),
        ("vorbis.ogg", "-q:a 8"),
        ("opus.ogg", "-c:a libopus -b:a 32k"),
    ] {
        directory.run_ffmpeg(&format!("-t 3 -i noisy.wav {options} {name}"));
        directory.run_without_messages(&format!("clean {UNITY} {name} out/"));
        let output = format!("out/{name}");
        assert_eq!(
            directory.probe_entries(&output, FORMAT_ENTRIES),
            directory.probe_entries(name, FORMAT_ENTRIES)
        );
        let size_ratio =
            directory.read_bytes(&output).len() as f32 / directory.read_bytes(name).len() as f32;
        assert!((0.95..1.5).contains(&size_ratio), "{name}: {size_ratio}");
        let compared = 4000..40_000;
        let snr_db = measure_snr_db(
            &directory.decode_with_ffmpeg(name)[compared.clone()],
            &directory.decode_with_ffmpeg(&output)[compared],
        );
        assert!(snr_db > 10.0, "{name}: {snr_db} dB");
    }
}

#[test]
fn bitrate_flag_sets_a_lossy_rate_and_is_rejected_for_lossless_output() {
    let directory = TestDirectory::with_noisy_speech();
    for bit_rate in ["64", "64k", "64000"] {
        directory.run_without_messages(&format!(
            "clean {UNITY} noisy.wav out.mp3 --bitrate {bit_rate}"
        ));
        assert_eq!(
            directory.probe_entries("out.mp3", "stream=bit_rate"),
            "bit_rate=64000\n"
        );
    }
    directory.assert_command_fails(
        "clean noisy.wav out.flac --bitrate 64k",
        &["flac", "bit rate"],
    );
}

#[test]
fn surround_channels_keep_their_order_and_positions() {
    let directory = TestDirectory::new();
    for (layout, channel_count) in [("quad", 4), ("5.1(side)", 6), ("6.1", 7), ("7.1", 8)] {
        let levels: Vec<String> = (1..=channel_count)
            .map(|number| format!("{number}/10*sin(400*t)"))
            .collect();
        directory.run_ffmpeg(&format!(
            "-f lavfi -i 'aevalsrc={}:c={layout}:d=0.5:s=48000' in.wav",
            levels.join("|")
        ));
        for extension in ["flac", "opus"] {
            directory.run_without_messages(&format!("clean {UNITY} in.wav out.{extension}"));
            directory
                .run_without_messages(&format!("clean {UNITY} out.{extension} {extension}.wav"));
        }
        assert_contains(
            &directory.probe_entries("flac.wav", "stream=channel_layout"),
            &[&format!("={layout}\n")],
        );
        for name in ["out.flac", "flac.wav", "opus.wav"] {
            let samples = directory.decode_independently(name);
            for channel in 0..channel_count {
                let peak =
                    measure_peak(&extract_channel(&samples, channel, channel_count)[8000..16_000]);
                assert!(
                    (10.0 * peak - (channel + 1) as f32).abs() < 0.45,
                    "{layout} {name} {channel}: {peak}"
                );
            }
        }
    }
    directory.assert_command_fails("clean in.wav out.mp3", &["at most 2 channels", "has 8"]);
}

#[test]
fn uncommon_formats_decode_as_in_ffmpeg() {
    let directory = TestDirectory::with_noisy_speech();
    for (name, options) in [
        ("yamaha.wav", "-c:a adpcm_yamaha"),
        ("raw.gsm", "-ar 8000 -c:a libgsm"),
        ("headerless.flac", "-write_header 0"),
        ("pcm.caf", "-c:a pcm_s16le"),
        ("opus.caf", "-c:a libopus"),
        ("voice.wma", ""),
        ("actually-mp3.wav", "-f mp3"),
    ] {
        directory.run_ffmpeg(&format!("-t 2 -i noisy.wav {options} {name}"));
        directory.run_without_messages(&format!("clean {UNITY} {name} out.wav"));
        let snr_db = measure_snr_db(
            &directory.decode_with_ffmpeg(name),
            &directory.decode_independently("out.wav"),
        );
        assert!(snr_db > 60.0, "{name}: {snr_db} dB");
    }
}

#[test]
fn flac_with_15_bits_is_read() {
    let directory = TestDirectory::with_noisy_speech();
    // Above 48 kHz, ffmpeg writes the extensible header, which has a field for the valid bits.
    directory.run_ffmpeg("-t 1 -i noisy.wav -ar 96000 in.wav");
    let mut bytes = directory.read_bytes("in.wav");
    bytes[38] = 15;
    let data_offset = find_bytes(&bytes, b"data") + 8;
    bytes[data_offset..]
        .iter_mut()
        .step_by(2)
        .for_each(|low_byte| *low_byte &= !1);
    directory.write_bytes("in.wav", bytes);
    directory.run_shell("flac --totally-silent --lax in.wav -o in.flac");
    directory.run_without_messages(&format!("clean {UNITY} in.flac out.wav"));
    assert!(directory.read_wav("out.wav") == directory.decode_with_ffmpeg("in.wav"));
}

#[test]
fn mp3_with_a_short_info_frame_stays_aligned() {
    let directory = TestDirectory::with_noisy_speech();
    directory.run_ffmpeg("-i noisy.wav in.mp3");
    let expected = directory.decode_independently("in.mp3");
    // Remove the optional quality field, and pad the frame again.
    let mut bytes = directory.read_bytes("in.mp3");
    let info_offset = find_bytes(&bytes, b"Info\0\0\0\x0f");
    bytes[info_offset + 7] = 7;
    bytes[info_offset + 116..info_offset + 156].rotate_left(4);
    directory.write_bytes("in.mp3", bytes);
    directory.run_without_messages(&format!("clean {UNITY} in.mp3 out.wav"));
    assert!(measure_snr_db(&expected, &directory.read_wav("out.wav")) > 60.0);
}

#[test]
fn rates_outside_the_supported_range_are_resampled() {
    let directory = TestDirectory::new();
    let build_chunk =
        |id: &[u8], body: &[u8]| [id, &(body.len() as u64).to_be_bytes(), body].concat();
    let properties = [
        b"SND ".to_vec(),
        build_chunk(b"FS  ", &2_822_400u32.to_be_bytes()),
        build_chunk(b"CHNL", b"\0\x02SLFTSRGT"),
        build_chunk(b"CMPR", b"DSD \x0enot compressed\0"),
    ];
    let form = [
        b"DSD ".to_vec(),
        build_chunk(b"FVER", &[1, 5, 0, 0]),
        build_chunk(b"PROP", &properties.concat()),
        build_chunk(b"DSD ", &[0x69; 7056]),
    ];
    directory.write_bytes("in.dff", build_chunk(b"FRM8", &form.concat()));
    assert_contains(
        &directory.run_program("clean in.dff dsd.wav"),
        &["352800 Hz to 176400 Hz"],
    );
    assert_eq!(directory.read_wav("dsd.wav").len(), 2 * 1764);

    directory.run_ffmpeg("-f lavfi -i sine=r=6000:d=1 slow.wav");
    assert_contains(
        &directory.run_program("clean slow.wav out.wav"),
        &["6000 Hz to 8000 Hz"],
    );
    assert_eq!(directory.read_wav("out.wav").len(), 8000);
}
