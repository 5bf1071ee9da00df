//! One parameter of a function, or one field of a group.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Expr, Ident, LitStr, Type};

pub struct Parameter {
    /// A statement that describes it to `into`.
    pub declaration: TokenStream,
    /// An expression that takes its value from `bound`.
    pub conversion: TokenStream,
}

impl Parameter {
    /// Removes the attributes that it understands, which the compiler would not.
    pub fn new(ident: &Ident, kind: &Type, attributes: &mut Vec<Attribute>) -> syn::Result<Self> {
        let mut name = ident.unraw().to_string().trim_start_matches('_').to_owned();
        let mut role =
            if is_option(kind) { quote!(Optional(::brine_value::Value::None)) } else { quote!(Required) };
        let mut flatten = false;
        for attribute in std::mem::take(attributes) {
            match attribute.path().get_ident().map(Ident::to_string).as_deref() {
                Some("default") => {
                    let default: Expr = attribute.parse_args()?;
                    role = quote!(Optional(::brine_value::Value::from(#default)));
                }
                Some("name") => name = attribute.parse_args::<LitStr>()?.value(),
                Some("args") => role = quote!(Args),
                Some("kwargs") => role = quote!(Kwargs),
                Some("flatten") => flatten = true,
                _ => attributes.push(attribute),
            }
        }
        Ok(if flatten {
            Self {
                declaration: quote!(<#kind as ::brine_job::Parameters>::declare(into);),
                conversion: quote!(<#kind as ::brine_job::Parameters>::take(bound)?),
            }
        } else {
            Self {
                declaration: quote! {
                    into.push(::brine_job::Parameter { name: #name.into(), role: ::brine_job::ParameterRole::#role });
                },
                conversion: quote!(bound.take()?),
            }
        })
    }
}

fn is_option(kind: &Type) -> bool {
    matches!(kind, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "Option"))
}
