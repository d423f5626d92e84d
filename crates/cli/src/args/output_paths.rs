//! Maps the paths of `clean` to pairs of an input and an output.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use wienerdenoise_media::{Container, Endpoint, OutputOptions};

use super::discovery::list_media_files;
use super::output::OutputArgs;

pub struct Job {
    pub input: Endpoint,
    pub output: Endpoint,
    pub options: OutputOptions,
    /// Whether the input was found in a directory, and not named by the user.
    pub is_discovered: bool,
}

#[derive(Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    /// Whether the output is a directory, whose subdirectories are created as needed.
    pub has_output_directory: bool,
    pub has_input_directory: bool,
    pub other_file_count: usize,
    pub listing_errors: Vec<anyhow::Error>,
}

/// The last of the `paths` is the output.
pub fn plan_jobs(paths: &[PathBuf], args: &OutputArgs) -> Result<Plan> {
    let (output, inputs) = paths
        .split_last()
        .filter(|(_, inputs)| !inputs.is_empty())
        .context("missing output path; usage: wienerdenoise clean IN... OUT")?;
    let output_endpoint = Endpoint::from_argument(output);
    let has_input_directory = inputs.iter().any(|input| input.is_dir());
    let is_new_directory = output.as_os_str().as_bytes().ends_with(b"/")
        || (has_input_directory && !output.exists() && Container::find_by_path(output).is_none());
    if output_endpoint != Endpoint::Standard && (output.is_dir() || is_new_directory) {
        return plan_directory_jobs(inputs, output, args);
    }

    if let Some(directory) = inputs.iter().find(|input| input.is_dir()) {
        bail!(
            "{} is a directory, so the output must be a directory too, not {}",
            directory.display(),
            output_endpoint.output_name()
        );
    }
    let [input] = inputs else {
        bail!(
            "the last path, {}, is the output, and several inputs need a directory there: \
             wienerdenoise clean IN... cleaned/",
            output.display()
        );
    };
    let job = Job {
        input: Endpoint::from_argument(input),
        options: args.build_options(&output_endpoint)?,
        output: output_endpoint,
        is_discovered: false,
    };
    Ok(Plan {
        jobs: vec![job],
        ..Plan::default()
    })
}

/// Explains an existing output of `clean IN OUT`. `clean *.wav` on two recordings has the same
/// form, and there `--force` would destroy the second recording, so it is not suggested.
pub fn describe_existing_output(input: &Path, output: &Path) -> String {
    let to_sort_key = |path: &Path| path.as_os_str().to_ascii_lowercase();
    let resembles_glob = input.parent() == output.parent()
        && input.extension() == output.extension()
        && (input < output || to_sort_key(input) < to_sort_key(output));
    let remedy = if resembles_glob {
        "delete it first"
    } else {
        "add --force"
    };
    let input = input.display();
    let output = output.display();
    format!(
        "{output} exists, and the last path is the output. To replace it, {remedy}. \
         To clean both files, name a directory: wienerdenoise clean {input} {output} cleaned/"
    )
}

fn plan_directory_jobs(
    inputs: &[PathBuf],
    output_directory: &Path,
    args: &OutputArgs,
) -> Result<Plan> {
    let mut plan = Plan {
        has_output_directory: true,
        ..Plan::default()
    };
    for input in inputs {
        ensure!(
            Endpoint::from_argument(input) != Endpoint::Standard,
            "standard input has no file name, so its output cannot be a directory"
        );
        let own_name = input.file_name().unwrap_or_default();
        if !input.is_dir() {
            plan.jobs.push(plan_directory_job(
                input,
                &output_directory.join(own_name),
                args,
                false,
            )?);
            continue;
        }
        // The trees of several directories stay apart, each under its own name.
        let tree_root = output_directory.join(if inputs.len() > 1 {
            own_name
        } else {
            "".as_ref()
        });
        let listing = list_media_files(input, Some(output_directory));
        for path in &listing.media_files {
            let output = tree_root.join(path.strip_prefix(input)?);
            plan.jobs
                .push(plan_directory_job(path, &output, args, true)?);
        }
        ensure!(
            inputs.len() > 1 || !listing.media_files.is_empty() || !listing.errors.is_empty(),
            "{} contains no audio or video files",
            input.display()
        );
        plan.has_input_directory = true;
        plan.other_file_count += listing.other_file_count;
        plan.listing_errors.extend(listing.errors);
    }

    let mut inputs_by_output = HashMap::new();
    for job in &plan.jobs {
        if let Some(other_input) = inputs_by_output.insert(job.output.path(), &job.input) {
            bail!(
                "{} and {} would both be written to {}",
                other_input.input_name(),
                job.input.input_name(),
                job.output.output_name()
            );
        }
    }
    Ok(plan)
}

/// `output` has the input's extension, which changes for `--format` or a format that is read-only.
fn plan_directory_job(
    input: &Path,
    output: &Path,
    args: &OutputArgs,
    is_discovered: bool,
) -> Result<Job> {
    let output = Endpoint::Path(match &args.format {
        Some(extension) => output.with_extension(extension),
        None if Container::find_by_path(output).is_some() => output.to_owned(),
        None => output.with_extension(Container::WAV.extension()),
    });
    let options = OutputOptions {
        keeps_wav_codec: args.format.is_none(),
        ..args.build_options(&output)?
    };
    Ok(Job {
        input: Endpoint::Path(input.to_owned()),
        output,
        options,
        is_discovered,
    })
}
