//! `wienerdenoise tray`, driven over a private D-Bus as a panel drives it.

use std::process::Stdio;

use serde_json::Value;

use crate::session::*;

struct Panel<'a> {
    session: &'a Session,
    address_flag: String,
    service_name: String,
}

impl Panel<'_> {
    fn call_busctl(&self, verb: &str, arguments: &[&str]) -> Option<Value> {
        let mut command = self.session.build_command(
            "busctl",
            &[
                &self.address_flag,
                "--json=short",
                "--",
                verb,
                &self.service_name,
            ],
        );
        let output = command.args(arguments).output().unwrap();
        output
            .status
            .success()
            .then(|| serde_json::from_slice(&output.stdout).unwrap_or_default())
    }

    #[track_caller]
    fn wait_for_icon(&self, expected: &str) {
        let arguments = [
            "/StatusNotifierItem",
            "org.kde.StatusNotifierItem",
            "IconName",
        ];
        wait_until(&format!("the icon is {expected}"), || {
            self.call_busctl("get-property", &arguments)
                .is_some_and(|reply| reply["data"] == expected)
        });
        assert!(
            self.session
                .get_path(&format!("run/wienerdenoise-tray/{expected}.svg"))
                .exists()
        );
    }

    /// Returns `[id, properties, children]` of the item with this label.
    fn find_item(&self, label: &str) -> Option<Value> {
        fn search(item: &Value, label: &str) -> Option<Value> {
            if item[1]["label"]["data"] == label {
                return Some(item.clone());
            }
            item[2]
                .as_array()?
                .iter()
                .find_map(|child| search(&child["data"], label))
        }
        let arguments = [
            "/MenuBar",
            "com.canonical.dbusmenu",
            "GetLayout",
            "iias",
            "0",
            "-1",
            "0",
        ];
        search(&self.call_busctl("call", &arguments)?["data"][1], label)
    }

    /// A refresh between the two calls can renumber the items, and the click is then rejected.
    fn try_click(&self, label: &str) -> bool {
        self.find_item(label).is_some_and(|item| {
            let id = item[0].to_string();
            let arguments = [
                "/MenuBar",
                "com.canonical.dbusmenu",
                "Event",
                "isvu",
                &id,
                "clicked",
                "i",
                "0",
                "0",
            ];
            self.call_busctl("call", &arguments).is_some()
        })
    }

    #[track_caller]
    fn click(&self, label: &str) {
        wait_until(&format!("{label} is clicked"), || self.try_click(label));
    }

    #[track_caller]
    fn check(&self, label: &str) {
        self.click(label);
        wait_until(&format!("{label} is checked"), || {
            self.find_item(label)
                .is_some_and(|item| item[1]["toggle-state"]["data"] == 1)
        });
    }
}

#[test]
fn the_tray_shows_the_state_and_its_menu_controls_the_microphone() {
    let session = Session::start();
    session.add_microphone("usb_mic", "audio.position=[MONO]");
    let address = format!("unix:path={}", session.get_path("bus").display());
    let address_flag = format!("--address={address}");
    let mut bus_command =
        session.build_command("dbus-daemon", &["--session", "--nofork", &address_flag]);
    let _bus = BackgroundProcess(bus_command.stderr(Stdio::null()).spawn().unwrap());
    wait_until("the bus listens", || session.get_path("bus").exists());
    let mut command = session.build_program("tray");
    command.env("DBUS_SESSION_BUS_ADDRESS", &address);
    let mut tray = BackgroundProcess(command.stderr(Stdio::null()).spawn().unwrap());
    let service_name = format!("org.kde.StatusNotifierItem-{}-1", tray.0.id());
    let panel = Panel {
        session: &session,
        address_flag,
        service_name,
    };

    panel.wait_for_icon("wienerdenoise-off");
    assert_error_line(&session.try_program("tray"), &["already running"]);
    panel.check("Clean microphone");
    panel.wait_for_icon("wienerdenoise");
    for label in [
        "Light (12 dB)",
        "Low latency",
        "Remove reverberation",
        "usb__mic",
    ] {
        panel.check(label);
    }
    let status = session.get_status("mic");
    assert_eq!(status["settings"]["max-reduction"], 12.0);
    assert_eq!(status["settings"]["low-latency"], true);
    assert_eq!(status["settings"]["dereverb"], true);
    assert_eq!(status["device"]["name"], "usb_mic");
    panel.check("Full (default)");
    panel.click("Remove noise");
    panel.wait_for_icon("wienerdenoise-bypassed");
    panel.check("Mute");
    panel.wait_for_icon("wienerdenoise-muted");

    // Changes made elsewhere appear too.
    session.run_program("mic unmute");
    session.run_program("mic toggle");
    panel.wait_for_icon("wienerdenoise");
    session.unplug("usb_mic");
    panel.wait_for_icon("wienerdenoise-warning");

    // The process can exit before it replies to the click.
    wait_until("the tray has quit", || {
        panel.try_click("Quit tray icon") || tray.0.try_wait().unwrap().is_some()
    });
    assert!(tray.0.wait().unwrap().success());
}
