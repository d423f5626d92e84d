//! A typed snapshot of the PipeWire graph, parsed from the output of `pw-dump`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::device_kind::DeviceKind;

pub type ObjectId = u32;

/// `pw-dump` prints a string that looks like a number or a boolean without quotes.
fn deserialize_text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(convert_to_text(&Value::deserialize(input)?))
}

fn convert_to_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct NodeProperties {
    #[serde(rename = "node.name", deserialize_with = "deserialize_text")]
    name: Option<String>,
    #[serde(rename = "node.description", deserialize_with = "deserialize_text")]
    description: Option<String>,
    #[serde(rename = "application.name", deserialize_with = "deserialize_text")]
    application_name: Option<String>,
    #[serde(rename = "media.class", deserialize_with = "deserialize_text")]
    media_class: Option<String>,
    #[serde(rename = "node.link-group", deserialize_with = "deserialize_text")]
    link_group: Option<String>,
    #[serde(rename = "device.api", deserialize_with = "deserialize_text")]
    device_api: Option<String>,
    #[serde(rename = "priority.session", deserialize_with = "deserialize_text")]
    priority: Option<String>,
}

/// One `Props` parameter of a node.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Props {
    mute: Option<bool>,
    /// Control names alternating with their values.
    params: Vec<Value>,
}

#[derive(Debug, Default, Deserialize)]
struct NodeParams {
    #[serde(rename = "Props", default)]
    props: Vec<Props>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    #[serde(skip)]
    pub id: ObjectId,
    state: String,
    #[serde(rename = "props")]
    properties: NodeProperties,
    params: NodeParams,
}

impl Node {
    pub fn name(&self) -> &str {
        self.properties.name.as_deref().unwrap_or_default()
    }

    pub fn description(&self) -> &str {
        self.properties
            .description
            .as_deref()
            .unwrap_or(self.name())
    }

    pub fn application_name(&self) -> &str {
        let name = self.properties.application_name.as_deref();
        name.unwrap_or(self.description())
    }

    pub fn media_class(&self) -> &str {
        self.properties.media_class.as_deref().unwrap_or_default()
    }

    /// The nodes of one link group are connected inside a process, as a filter's two ends are.
    pub fn link_group(&self) -> Option<&str> {
        self.properties.link_group.as_deref()
    }

    pub fn priority(&self) -> i32 {
        let text = self.properties.priority.as_deref();
        text.and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    pub fn is_bluetooth(&self) -> bool {
        self.properties.device_api.as_deref() == Some("bluez5") || self.name().starts_with("bluez")
    }

    pub fn is_running(&self) -> bool {
        self.state == "running"
    }

    pub fn is_muted(&self) -> bool {
        self.params
            .props
            .iter()
            .any(|props| props.mute == Some(true))
    }

    /// The value of a filter-chain control. A toggle is returned as 0 or 1.
    pub fn get_control(&self, name: &str) -> Option<f64> {
        let props = self.params.props.iter();
        let mut pairs = props.flat_map(|props| props.params.as_chunks().0);
        let [_, value] = pairs.find(|[key, _]| key == name)?;
        value.as_f64().or(value.as_bool().map(f64::from))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Input,
    Output,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct PortProperties {
    #[serde(rename = "node.id")]
    node_id: ObjectId,
    #[serde(rename = "port.id")]
    index: u32,
    #[serde(rename = "audio.channel", deserialize_with = "deserialize_text")]
    channel: Option<String>,
    #[serde(rename = "format.dsp", deserialize_with = "deserialize_text")]
    format: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Port {
    #[serde(skip)]
    pub id: ObjectId,
    direction: Direction,
    #[serde(rename = "props", default)]
    properties: PortProperties,
}

impl Port {
    /// The channel position, such as `FL`.
    pub fn channel(&self) -> Option<&str> {
        self.properties.channel.as_deref()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Link {
    pub output_node_id: ObjectId,
    pub output_port_id: ObjectId,
    pub input_node_id: ObjectId,
    pub input_port_id: ObjectId,
}

#[derive(Deserialize)]
struct MetadataEntry {
    subject: ObjectId,
    key: String,
    value: Value,
}

/// One element of the dump. A removed object has only an `id`.
#[derive(Deserialize)]
struct DumpedObject {
    id: ObjectId,
    #[serde(rename = "type", default)]
    interface: String,
    #[serde(default)]
    info: Value,
    #[serde(default)]
    props: Value,
    metadata: Option<Vec<MetadataEntry>>,
}

#[derive(Debug, Default)]
pub struct Graph {
    nodes: BTreeMap<ObjectId, Node>,
    ports: BTreeMap<ObjectId, Port>,
    links: BTreeMap<ObjectId, Link>,
    /// Node names by metadata key.
    defaults: BTreeMap<String, String>,
    pub daemon_version: String,
    pub has_session_manager: bool,
}

impl Graph {
    pub fn parse(dump: &str) -> serde_json::Result<Self> {
        let mut graph = Self::default();
        // Objects that change during the dump are printed again, in further arrays.
        for objects in serde_json::Deserializer::from_str(dump).into_iter::<Vec<DumpedObject>>() {
            for object in objects? {
                graph.update_object(object)?;
            }
        }
        Ok(graph)
    }

    fn update_object(&mut self, object: DumpedObject) -> serde_json::Result<()> {
        let DumpedObject { id, info, .. } = object;
        self.nodes.remove(&id);
        self.ports.remove(&id);
        self.links.remove(&id);
        match object.interface.trim_start_matches("PipeWire:Interface:") {
            "Metadata" if object.props["metadata.name"] == "default" => {
                self.has_session_manager = true;
                let entries = object.metadata.into_iter().flatten();
                for entry in entries.filter(|entry| entry.subject == 0) {
                    match convert_to_text(&entry.value["name"]) {
                        Some(name) => self.defaults.insert(entry.key, name),
                        None => self.defaults.remove(&entry.key),
                    };
                }
            }
            _ if info.is_null() => {}
            "Core" => self.daemon_version = convert_to_text(&info["version"]).unwrap_or_default(),
            "Node" => {
                _ = self.nodes.insert(
                    id,
                    Node {
                        id,
                        ..Node::deserialize(info)?
                    },
                )
            }
            "Port" => {
                _ = self.ports.insert(
                    id,
                    Port {
                        id,
                        ..Port::deserialize(info)?
                    },
                )
            }
            "Link" => _ = self.links.insert(id, Link::deserialize(info)?),
            _ => {}
        }
        Ok(())
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.links.values()
    }

    pub fn find_node(&self, name: &str) -> Option<&Node> {
        self.nodes().find(|node| node.name() == name)
    }

    /// The node's audio ports in one direction, in channel order.
    pub fn list_ports(&self, node: &Node, direction: Direction) -> Vec<&Port> {
        let is_audio = |format: &String| format.ends_with("audio");
        let mut ports: Vec<&Port> = self
            .ports
            .values()
            .filter(|port| port.properties.node_id == node.id && port.direction == direction)
            .filter(|port| port.properties.format.as_ref().is_some_and(is_audio))
            .collect();
        ports.sort_by_key(|port| port.properties.index);
        ports
    }

    /// The nodes that are linked to the node's ports of this direction, each once.
    pub fn list_peers(&self, node: &Node, direction: Direction) -> Vec<&Node> {
        let find_peer = |link: &Link| match direction {
            Direction::Input => (link.input_node_id == node.id).then_some(link.output_node_id),
            Direction::Output => (link.output_node_id == node.id).then_some(link.input_node_id),
        };
        let ids: BTreeSet<ObjectId> = self.links().filter_map(find_peer).collect();
        ids.iter().filter_map(|id| self.nodes.get(id)).collect()
    }

    /// The default device that is in effect.
    pub fn get_effective_default(&self, kind: DeviceKind) -> Option<&str> {
        self.defaults
            .get(kind.effective_default_key())
            .map(String::as_str)
    }

    /// The default device that the user selected. It may be unplugged.
    pub fn get_configured_default(&self, kind: DeviceKind) -> Option<&str> {
        self.defaults
            .get(kind.configured_default_key())
            .map(String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_arrays_update_and_remove_objects_and_numeric_names_are_text() {
        let graph = Graph::parse(
            r#"[{"id": 1, "type": "PipeWire:Interface:Node", "info": {"props": {"node.name": 1080}}},
                {"id": 2, "type": "PipeWire:Interface:Node", "info": {"props": {"node.name": "a"}}}]
               [{"id": 2, "info": null},
                {"id": 1, "type": "PipeWire:Interface:Node", "info": {"props": {"node.name": 1080},
                 "params": {"Props": [{"mute": true}, {"params": ["f:x", 0.5, "f:y", true]}]}}}]"#,
        )
        .unwrap();
        assert!(graph.find_node("a").is_none());
        let node = graph.find_node("1080").unwrap();
        assert!(node.is_muted());
        assert_eq!(node.get_control("f:x"), Some(0.5));
        assert_eq!(node.get_control("f:y"), Some(1.0));
    }
}
