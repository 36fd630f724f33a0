//! Declaring the kinds of event that came after format 1.

/// Declares a domain's kinds of [`Fact`] or [`Outcome`]. Each line is `Body = KIND, VERSION;`,
/// and the body implements [`FactKind`] or [`OutcomeKind`].
///
/// [`Fact`]: super::Fact
/// [`Outcome`]: super::Outcome
/// [`FactKind`]: super::FactKind
/// [`OutcomeKind`]: super::OutcomeKind
macro_rules! extension_kinds {
    ($name:ident: Fact { $($lines:tt)* }) => {
        $crate::domains::common::extension_kinds!(@ $name, Fact, FactKind, $($lines)*);
    };
    ($name:ident: Outcome { $($lines:tt)* }) => {
        $crate::domains::common::extension_kinds!(@ $name, Outcome, OutcomeKind, $($lines)*);
    };
    (@ $name:ident, $event:ident, $kind_trait:ident, $($body:ident = $kind:literal, $version:literal;)*) => {
        #[derive(Clone, Debug, PartialEq, schemars::JsonSchema, strum::VariantNames)]
        pub(crate) enum $name {
            $(#[strum(serialize = $kind)] $body(Box<$body>),)*
        }

        // A domain that has no such kind yet uses none of the arguments.
        #[allow(unused_variables)]
        impl $name {
            pub(crate) fn name(&self) -> &'static str {
                match *self { $(Self::$body(_) => $kind,)* }
            }

            pub(crate) fn body(&self) -> &dyn $crate::domains::common::$kind_trait {
                match *self { $(Self::$body(ref body) => &**body,)* }
            }

            pub(crate) fn encode<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                match *self {
                    $(Self::$body(ref body) => {
                        $crate::engine::Extension::serialize_body($kind, $version, body, to)
                    })*
                }
            }

            /// `None` if the kind is another domain's.
            pub(crate) fn decode<E: serde::de::Error>(
                stored: &$crate::engine::Extension,
            ) -> Option<Result<Self, E>> {
                $(if stored.kind == $kind && stored.version == $version {
                    return Some(stored.body().map(Self::$body));
                })*
                None
            }
        }

        $(impl From<$body> for $crate::domains::common::$event {
            fn from(body: $body) -> Self {
                Self::Extension($name::$body(Box::new(body)).into())
            }
        })*
    };
}
pub(crate) use extension_kinds;

/// Joins every domain's kinds in one enum, which is stored as an [`Extension`].
///
/// [`Extension`]: crate::engine::Extension
macro_rules! join_extension_kinds {
    ($name:ident: $kind_trait:ident { $($domain:ident($kinds:ty),)* }) => {
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum $name {
            $($domain($kinds),)*
        }

        impl $name {
            pub(crate) const KINDS: &[&[&str]] = &[$(<$kinds as strum::VariantNames>::VARIANTS),*];

            pub(crate) fn body(&self) -> &dyn $crate::domains::common::$kind_trait {
                match self { $(Self::$domain(kinds) => kinds.body(),)* }
            }

            #[cfg(test)]
            pub(crate) fn schemas(generator: &mut schemars::SchemaGenerator) -> Vec<schemars::Schema> {
                vec![$(<$kinds as schemars::JsonSchema>::json_schema(generator)),*]
            }
        }

        impl From<&$name> for &'static str {
            fn from(extension: &$name) -> Self {
                match extension { $($name::$domain(kinds) => kinds.name(),)* }
            }
        }

        impl From<$name> for &'static str {
            fn from(extension: $name) -> Self {
                (&extension).into()
            }
        }

        $(impl From<$kinds> for $name {
            fn from(kinds: $kinds) -> Self {
                Self::$domain(kinds)
            }
        })*

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                match self { $(Self::$domain(kinds) => kinds.encode(to),)* }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let stored = <$crate::engine::Extension as serde::Deserialize>::deserialize(from)?;
                $(if let Some(kinds) = <$kinds>::decode(&stored) {
                    return kinds.map(Self::$domain);
                })*
                Err(serde::de::Error::custom("this weftlog knows no such kind and version"))
            }
        }
    };
}
pub(crate) use join_extension_kinds;
