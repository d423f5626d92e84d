//! The fitted coefficients of the non-negative solver. `coefficient_schema.rs` describes each one,
//! and `training/tools/fit_gmm_coefficients.py` rewrites the values.

use super::coefficient_schema::*;

pub(super) const COEFFICIENTS: Coefficients = Coefficients {
    first_stage: StageCoefficients {
        nmf: NmfCoefficients {
            warm_start_scale: 0.111,
            uniform_start_scale: 0.193,
            built_in_noise_fraction: 0.0789,
            custom_noise_fraction: 0.903,
            noise_prior_fraction: 0.0251,
            noise_smoothing_seconds: 1.36,
            noise_update_exponent: 0.302,
        },
        regression: RegressionCoefficients {
            bias: -1.88,
            nmf_snr: LogTerm {
                weight: 0.308,
                offset: 0.0124,
            },
            posterior_snr: LogTerm {
                weight: 0.576,
                offset: 17.4,
            },
            previous_snr: LogTerm {
                weight: 0.48,
                offset: 0.19,
            },
            smoothed_snr: LogTerm {
                weight: 0.248,
                offset: 0.0881,
            },
            smoothed_speech_fraction: LogTerm {
                weight: -0.178,
                offset: 0.00201,
            },
            broadband_snr: LogTerm {
                weight: -0.161,
                offset: 0.795,
            },
            speech_level_snr: LogTerm {
                weight: -0.0757,
                offset: 0.101,
            },
            low_frequency_bias: -0.18,
        },
    },
    later_stages: StageCoefficients {
        nmf: NmfCoefficients {
            warm_start_scale: 0.26,
            uniform_start_scale: 0.0682,
            built_in_noise_fraction: 0.078,
            custom_noise_fraction: 0.674,
            noise_prior_fraction: 0.214,
            noise_smoothing_seconds: 4.69,
            noise_update_exponent: 0.184,
        },
        regression: RegressionCoefficients {
            bias: -1.25,
            nmf_snr: LogTerm {
                weight: 0.215,
                offset: 0.00217,
            },
            posterior_snr: LogTerm {
                weight: 0.401,
                offset: 4.22,
            },
            previous_snr: LogTerm {
                weight: 0.405,
                offset: 0.326,
            },
            smoothed_snr: LogTerm {
                weight: 0.202,
                offset: 0.03,
            },
            smoothed_speech_fraction: LogTerm {
                weight: -0.216,
                offset: 0.000158,
            },
            broadband_snr: LogTerm {
                weight: -0.168,
                offset: 0.361,
            },
            speech_level_snr: LogTerm {
                weight: -0.0533,
                offset: 0.0391,
            },
            low_frequency_bias: -1.15,
        },
    },
    later_stage_input_scale: 0.737,
    later_stage_noise_scale: 1.91,
    built_in_snr_scale: 1.36,
    smoothing: SmoothingCoefficients {
        speech_power_seconds: 0.584,
        speech_fraction_seconds: 0.173,
    },
    noise_update: NoiseUpdateCoefficients {
        blend_fraction: 0.772,
        bias: -4.91,
        gain_weight: -5.23,
        speech_fraction: LogTerm {
            weight: -1.25,
            offset: 0.00987,
        },
    },
};
