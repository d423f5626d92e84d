# GStreamer looks for plugins only under /usr, so that is the default prefix.
project('wienerdenoise', 'c', license: 'MIT', meson_version: '>= 1.0', default_options: ['prefix=/usr'])

prefix = get_option('prefix')
plugins_dir = dependency('gstreamer-1.0', version: '>= 1.20').get_variable(
  pkgconfig: 'pluginsdir',
  pkgconfig_define: ['libdir', prefix / get_option('libdir')],
)
dependency('gstreamer-audio-1.0', version: '>= 1.20')

built = custom_target(
  'cargo',
  output: ['wienerdenoise', 'wienerdenoise-tray', 'libgstwienerdenoise.so', 'libwienerdenoise_ladspa.so'],
  command: [
    'sh', '-ec', '''"$1" build --release --locked --manifest-path "$2" --target-dir cargo; shift 2; for file; do cp -p "cargo/release/$file" .; done''',
    'sh', find_program('cargo'), files('Cargo.toml'), '@OUTPUT@',
  ],
  build_always_stale: true,
  console: true,
  install: true,
  install_dir: [get_option('bindir'), get_option('bindir'), plugins_dir, 'lib/ladspa'],
)

data_dir = get_option('datadir')
custom_target(
  'man pages and completions',
  output: ['man', 'bash-completion', 'fish', 'zsh'],
  # Meson looks for a command's program at setup, before cargo has built it, so `env` runs it.
  command: [find_program('env'), built[0].full_path(), 'generate', '@OUTDIR@'],
  depends: built,
  install: true,
  install_dir: [data_dir, data_dir, data_dir, data_dir],
)

# systemd searches lib/systemd/user under /usr and /usr/local, and share/systemd/user under ~/.local.
unit_dir = prefix in ['/usr', '/usr/local'] ? 'lib/systemd/user' : data_dir / 'systemd/user'
program_path = (prefix / get_option('bindir') / 'wienerdenoise').replace('%', '%%')
foreach unit, device : {'wienerdenoise': ['mic', 'microphone'], 'wienerdenoise-speaker': ['speaker', 'speaker']}
  configure_file(
    input: 'crates/device/data/wienerdenoise.service.in',
    output: unit + '.service',
    configuration: {'PROGRAM': program_path, 'SUBCOMMAND': device[0], 'NOUN': device[1]},
    install_dir: unit_dir,
  )
endforeach

install_data('crates/tray/data/wienerdenoise-tray.desktop', install_dir: data_dir / 'applications')
install_subdir('crates/tray/data/icons', install_dir: data_dir / 'icons/hicolor/scalable/apps', strip_directory: true)

install_data('README.md', 'CHANGELOG.md', 'LICENSE', install_dir: data_dir / 'doc/wienerdenoise')
install_data('models/CREDITS.md', install_dir: data_dir / 'doc/wienerdenoise/models')
install_subdir('docs', install_dir: data_dir / 'doc/wienerdenoise')
