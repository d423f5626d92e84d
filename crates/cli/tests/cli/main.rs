//! The file commands, run as users run them. The program uses ffmpeg for codecs, so results are
//! also checked with decoders that share no code with it.

mod damaged_files;
mod deconvolve;
mod directories;
mod formats;
mod help;
mod invalid_input;
mod levels;
mod metadata;
mod output_safety;
mod pipes;
mod processing;
mod test_directory;
mod train;
mod video;
mod wav_files;
