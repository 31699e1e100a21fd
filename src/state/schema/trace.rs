//! Builds the schema of a type by probing each of its nested types.

use std::any::type_name;
use std::collections::{BTreeMap, HashMap};

use serde::de::DeserializeOwned;

use super::probe::{PathStep, Probe, shorten_type_name};
use super::probe_result::{MemberNames, ProbeResult, TypeBody};
use super::sample::SampleGenerator;
use crate::checkpoint::{Field, Schema, Type};

/// The maximum nesting depth of unnamed types. It ends the recursion of a `#[serde(transparent)]` type that contains
/// itself.
const MAX_UNNAMED_DEPTH: usize = 12;

/// Runs a type's `Deserialize` implementation on a probe.
type ProbeFn = fn(Probe<'_>) -> ProbeResult;

/// The schema of a Rust type, with the information that is needed to validate the type as a key or a value.
#[derive(Clone)]
pub struct TracedSchema {
    pub schema: Schema,
    type_name: &'static str,
    /// The reason why equal values of the type have no unique, decodable encoding as a key.
    key_error: Option<String>,
}

impl TracedSchema {
    /// Traces the schema of `T`.
    pub fn of<T: DeserializeOwned>() -> Self {
        Self::from_probe_fn(type_name::<T>(), |probe| T::deserialize(probe).err().unwrap_or(ProbeResult::Failed))
    }

    fn from_probe_fn(type_name: &'static str, probe_fn: ProbeFn) -> Self {
        let mut tracer = Tracer {
            probe_fn,
            samples: SampleGenerator::default(),
            path: Vec::new(),
            definition_names: HashMap::new(),
            definitions: BTreeMap::new(),
            key_error: None,
        };
        let root = tracer.trace_type(0);
        Self { schema: Schema { root, definitions: tracer.definitions }, type_name, key_error: tracer.key_error }
    }

    /// Returns an error message if the type cannot be a key.
    pub fn validate_as_key(&self) -> Option<String> {
        let reason = match &self.key_error {
            Some(reason) => reason.as_str(),
            None if self.schema.contains_type(&|nested| *nested == Type::Opaque) => {
                "an element that validates its input prevents the tracing of the elements after it, so a change to \
                 their types would not be detected; use a struct with named fields"
            }
            None => return None,
        };
        Some(format!("`{}` cannot be a key: {reason}", self.type_name))
    }

    /// Returns an error message if the type cannot be the value of a state.
    pub fn validate_as_value(&self) -> Option<String> {
        self.validate_round_trip("kept as state", "be restored")
    }

    /// Returns an error message if a MessagePack round trip can change a value of the type. The message reads "cannot
    /// be {usage}" and "would {outcome} as `None`".
    pub fn validate_round_trip(&self, usage: &str, outcome: &str) -> Option<String> {
        let can_be_nil = |nested: &Type| match self.schema.resolve(nested) {
            Type::Primitive(name) => name == "()",
            resolved => matches!(resolved, Type::Option(_)),
        };
        self.schema.contains_type(&|nested| matches!(nested, Type::Option(inner) if can_be_nil(inner))).then(|| {
            format!(
                "`{}` cannot be {usage}: it has an `Option` directly around an `Option` or `()`, and \
                 `Some(None)` or `Some(())` would {outcome} as `None`; use a `bool` or an enum there",
                self.type_name
            )
        })
    }
}

/// A depth-first traversal of one type.
struct Tracer {
    probe_fn: ProbeFn,
    samples: SampleGenerator,
    /// The path from the root to the type that is being traced.
    path: Vec<PathStep>,
    /// The key in `definitions` of each pair of a serde name and a visitor type.
    definition_names: HashMap<[&'static str; 2], String>,
    definitions: BTreeMap<String, Type>,
    key_error: Option<String>,
}

impl Tracer {
    /// Probes the current path, and retries while the sample generator has other candidates for a rejected sample.
    fn run_probe(&self) -> ProbeResult {
        loop {
            let result = (self.probe_fn)(Probe { path: &self.path, samples: &self.samples });
            if !self.samples.take_retry_request() {
                return result;
            }
        }
    }

    /// Calls `action` with `step` appended to the current path.
    fn with_step<R>(&mut self, step: PathStep, action: impl FnOnce(&mut Self) -> R) -> R {
        self.path.push(step);
        let result = action(self);
        self.path.pop();
        result
    }

    fn probe_child(&mut self, step: PathStep) -> ProbeResult {
        self.with_step(step, |tracer| tracer.run_probe())
    }

    fn trace_child(&mut self, step: PathStep, depth: usize) -> Type {
        self.with_step(step, |tracer| tracer.trace_type(depth + 1))
    }

    /// Traces the type at the current path. `depth` is the distance from the nearest enclosing named type.
    fn trace_type(&mut self, depth: usize) -> Type {
        match self.run_probe() {
            ProbeResult::Primitive(name) => Type::Primitive(name),
            ProbeResult::Named { name, visitor_type, body } => Type::Named(self.define_type(name, visitor_type, body)),
            _ if depth > MAX_UNNAMED_DEPTH => Type::Opaque,
            ProbeResult::Any | ProbeResult::Identifier => self.record_dynamic_type(),
            ProbeResult::Option => Type::Option(Box::new(self.trace_child(PathStep::Index(0), depth))),
            ProbeResult::Seq(collection_type) => {
                self.check_iteration_order(collection_type);
                let item = Box::new(self.trace_child(PathStep::Index(0), depth));
                if shorten_type_name(collection_type).ends_with("Set") { Type::Set(item) } else { Type::List(item) }
            }
            ProbeResult::Map(_) if matches!(self.probe_child(PathStep::Index(0)), ProbeResult::Identifier) => {
                self.record_dynamic_type()
            }
            ProbeResult::Map(collection_type) => {
                self.check_iteration_order(collection_type);
                Type::Map(Box::new([0, 1].map(|index| self.trace_child(PathStep::Index(index), depth))))
            }
            ProbeResult::Anonymous(body) => self.trace_body(body, depth),
            ProbeResult::MissingField(_)
            | ProbeResult::DuplicateField(_)
            | ProbeResult::VariantId(_)
            | ProbeResult::Failed => Type::Opaque,
        }
    }

    /// Records that the current type needs a self-describing format, which the key encoding is not.
    fn record_dynamic_type(&mut self) -> Type {
        let reason = "a part of it has no fixed structure (a JSON value, `flatten`, or an enum with `tag` or `untagged`); \
                      use strings, numbers, tuples, and plain structs and enums";
        self.key_error = Some(reason.to_owned());
        Type::Opaque
    }

    /// Records a key error if equal values of `collection_type` can iterate in different orders.
    fn check_iteration_order(&mut self, collection_type: &str) {
        let name = shorten_type_name(collection_type);
        if ["HashMap", "HashSet", "IndexMap", "IndexSet"].iter().any(|unordered| name.ends_with(unordered)) {
            self.key_error = Some(format!(
                "equal values of its `{name}` can serialize their items in different orders, and would be different \
                 keys; use a `BTreeMap`, a `BTreeSet` or a sorted `Vec`"
            ));
        }
    }

    /// Adds the named type to `definitions` if it is new, and returns its unique name there.
    fn define_type(&mut self, name: &'static str, visitor_type: &'static str, body: TypeBody) -> String {
        if let Some(unique_name) = self.definition_names.get(&[name, visitor_type]) {
            return unique_name.clone();
        }
        let mut unique_name = name.to_owned();
        while self.definitions.contains_key(&unique_name) {
            unique_name.push('\'');
        }
        // The name is reserved before the body is traced, because the type may be recursive.
        self.definition_names.insert([name, visitor_type], unique_name.clone());
        self.definitions.insert(unique_name.clone(), Type::Opaque);
        let definition = self.trace_body(body, 0);
        self.definitions.insert(unique_name.clone(), definition);
        unique_name
    }

    fn trace_body(&mut self, body: TypeBody, depth: usize) -> Type {
        match body {
            TypeBody::Newtype => self.trace_child(PathStep::Index(0), depth),
            TypeBody::Tuple(length) => {
                Type::Tuple((0..length).map(|index| self.trace_child(PathStep::Index(index), depth)).collect())
            }
            TypeBody::Struct(names) => Type::Struct(self.trace_fields(names, depth)),
            TypeBody::Enum(names) => Type::Enum(self.trace_variants(names, depth)),
        }
    }

    /// Traces the field or variant `name`. The result has no aliases and is not required.
    fn trace_member(&mut self, name: &'static str, depth: usize) -> Field {
        let value_type = self.trace_child(PathStep::Member(name), depth);
        Field { name: name.to_owned(), value_type, aliases: Vec::new(), required: false }
    }

    /// Traces the variants of an enum. Serde lists the name and the aliases of each variant consecutively and in
    /// alphabetical order, so the primary name cannot be determined.
    fn trace_variants(&mut self, names: MemberNames, depth: usize) -> Vec<Field> {
        let mut variants: Vec<Field> = Vec::new();
        let mut previous_id = None;
        for name in names {
            let variant_id = match self.probe_child(PathStep::IdentifyVariant(name)) {
                ProbeResult::VariantId(id) => Some(id),
                _ => None,
            };
            match variants.last_mut() {
                Some(variant) if variant_id.is_some() && variant_id == previous_id => {
                    variant.aliases.push((*name).to_owned());
                }
                _ => variants.push(self.trace_member(name, depth)),
            }
            previous_id = variant_id;
        }
        variants
    }

    /// Traces the fields of a struct. Serde lists aliases among `names` and does not say which fields have defaults, so
    /// both are inferred from its errors.
    fn trace_fields(&mut self, names: MemberNames, depth: usize) -> Vec<Field> {
        let required_names = self.find_required_fields();
        let primary_names: Vec<_> = names.iter().map(|name| self.find_primary_name(name, names)).collect();
        let name_pairs = || names.iter().copied().zip(primary_names.iter().copied());
        let mut fields = Vec::new();
        for (name, _) in name_pairs().filter(|(name, primary_name)| name == primary_name) {
            let aliases = name_pairs().filter(|(alias, primary_name)| *primary_name == name && *alias != name);
            fields.push(Field {
                aliases: aliases.map(|(alias, _)| alias.to_owned()).collect(),
                required: required_names.contains(&name),
                ..self.trace_member(name, depth)
            });
        }
        fields
    }

    /// Supplies each field that the current struct reports as missing, until it reports no further one.
    fn find_required_fields(&mut self) -> Vec<&'static str> {
        let mut required_names = Vec::new();
        while let ProbeResult::MissingField(name) = self.probe_child(PathStep::SupplyFields(required_names.clone()))
            && !required_names.contains(&name)
        {
            required_names.push(name);
        }
        required_names
    }

    /// Supplies the field `name` twice. Serde's "duplicate field" error has the primary name, even for an alias.
    fn find_primary_name(&mut self, name: &'static str, all_names: MemberNames) -> &'static str {
        match self.probe_child(PathStep::SupplyFields(vec![name, name])) {
            ProbeResult::DuplicateField(primary_name) if all_names.contains(&primary_name) => primary_name,
            _ => name,
        }
    }
}
