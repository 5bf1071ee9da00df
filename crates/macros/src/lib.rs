//! Attributes that declare execution functions and states.
//!
//! A declaration is the one source of the registry entry, `sys.doc`, `sys.argspec`, argument
//! binding and the errors for a missing or malformed argument. A parameter's type is any
//! `FromValue`; `Option<T>` is optional. These attributes apply to parameters and fields alike:
//!
//! | Attribute | Meaning |
//! | --- | --- |
//! | `#[default(x)]` | Optional, with the default `Value::from(x)` |
//! | `#[name("x")]` | The name that users write, where it is not the Rust name less `r#` or a leading `_` |
//! | `#[args]` | `*args`, as a `Vec`; later parameters are keyword-only |
//! | `#[kwargs]` | `**kwargs`, as a `Dict` |
//! | `#[flatten]` | The parameters of a `#[derive(Parameters)]` struct, in this place |

mod parameter;

use parameter::Parameter;
use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Expr, FnArg, Ident, ItemFn, ItemStruct, Lit, LitStr, Meta, Pat, Token};

/// `#[function("file.get_hash", "any.alias", example = "/etc/hosts", outputter = "txt")]` on a
/// `fn(job: &Job, ...) -> Result<impl Into<Value>>`. The `&Job` may be left out.
#[proc_macro_attribute]
pub fn function(header: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let registry = [quote!(::brine_job::Function), quote!(::brine_job::FUNCTIONS)];
    finish(syn::parse(header).and_then(|header| expand_function(&header, syn::parse(item)?, registry)))
}

/// As [`macro@function`], for a runner: it gets the client crate's `&Master` in place of a `&Job`.
#[proc_macro_attribute]
pub fn runner(header: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let registry = [quote!(crate::runners::Runner), quote!(crate::runners::RUNNERS)];
    finish(syn::parse(header).and_then(|header| expand_function(&header, syn::parse(item)?, registry)))
}

/// `#[state("file.symlink")]` on the struct of a state's arguments, which implements `State`.
#[proc_macro_attribute]
pub fn state(header: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    finish(syn::parse(header).and_then(|header| expand_state(&header, &syn::parse(item)?)))
}

/// Makes a struct's fields a group of parameters.
#[proc_macro_derive(Parameters, attributes(default, name, args, kwargs, flatten))]
pub fn parameters(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    finish(syn::parse(item).and_then(expand_parameters))
}

fn finish(expansion: syn::Result<TokenStream>) -> proc_macro::TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

#[derive(Default)]
struct Header {
    names: Vec<LitStr>,
    example: String,
    outputter: String,
}

impl Parse for Header {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut header = Self::default();
        while !input.is_empty() {
            if input.peek(LitStr) {
                header.names.push(input.parse()?);
            } else {
                let (key, _, value) =
                    (input.parse::<Ident>()?, input.parse::<Token![=]>()?, input.parse::<LitStr>()?);
                match key.to_string().as_str() {
                    "example" => header.example = value.value(),
                    "outputter" => header.outputter = value.value(),
                    _ => return Err(syn::Error::new(key.span(), "expected `example` or `outputter`")),
                }
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(header)
    }
}

fn documentation(attributes: &[Attribute], of: &Ident) -> syn::Result<String> {
    let lines: Vec<_> = attributes
        .iter()
        .filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
                Expr::Lit(syn::ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
                _ => None,
            },
            _ => None,
        })
        .map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned())
        .collect();
    if lines.is_empty() {
        return Err(syn::Error::new(of.span(), "write a doc comment: users read it through sys.doc"));
    }
    Ok(lines.join("\n"))
}

fn expand_function(
    header: &Header,
    mut item: ItemFn,
    [entry, registered]: [TokenStream; 2],
) -> syn::Result<TokenStream> {
    let doc = documentation(&item.attrs, &item.sig.ident)?;
    let (mut declarations, mut arguments) = (Vec::new(), Vec::new());
    for (index, input) in item.sig.inputs.iter_mut().enumerate() {
        let FnArg::Typed(input) = input else {
            return Err(syn::Error::new_spanned(input, "a function takes no `self`"));
        };
        match (&*input.pat, &*input.ty) {
            (_, syn::Type::Reference(_)) if index == 0 => arguments.push(quote!(job)),
            (Pat::Ident(pattern), kind) => {
                let parameter = Parameter::new(&pattern.ident, kind, &mut input.attrs)?;
                declarations.push(parameter.declaration);
                arguments.push(parameter.conversion);
            }
            (other, _) => return Err(syn::Error::new_spanned(other, "expected a parameter's name")),
        }
    }
    let (ident, Header { names, example, outputter }) = (&item.sig.ident, header);
    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #item

        const _: () = {
            #[allow(unused_variables)]
            static DECLARED: #entry = #entry {
                signature: ::brine_job::Signature::new(&[#(#names),*], #doc, #example, |into| { #(#declarations)* }),
                outputter: #outputter,
                body: |job, bound| self::#ident(#(#arguments),*).map(::core::convert::Into::into),
            };
            #(::brine_job::register!(#registered, ::brine_job::Named<#entry> = ::brine_job::Named::new(#names, &DECLARED));)*
        };
    })
}

fn expand_state(header: &Header, item: &ItemStruct) -> syn::Result<TokenStream> {
    let doc = documentation(&item.attrs, &item.ident)?;
    let (ident, Header { names, example, .. }) = (&item.ident, header);
    Ok(quote! {
        #[derive(::brine_job::Parameters)]
        #item

        const _: () = {
            static DECLARED: ::brine_state::StateFunction =
                ::brine_state::StateFunction::of::<#ident>(&[#(#names),*], #doc, #example);
            #(::brine_job::register!(
                ::brine_state::STATES,
                ::brine_job::Named<::brine_state::StateFunction> = ::brine_job::Named::new(#names, &DECLARED)
            );)*
        };
    })
}

fn expand_parameters(mut item: ItemStruct) -> syn::Result<TokenStream> {
    let (mut declarations, mut fields) = (Vec::new(), Vec::new());
    for field in &mut item.fields {
        let Some(ident) = &field.ident else {
            return Err(syn::Error::new_spanned(field, "a parameter needs a name"));
        };
        let Parameter { declaration, conversion } = Parameter::new(ident, &field.ty, &mut field.attrs)?;
        declarations.push(declaration);
        fields.push(quote!(#ident: #conversion));
    }
    let ident = &item.ident;
    Ok(quote! {
        #[allow(unused_variables)]
        impl ::brine_job::Parameters for #ident {
            fn declare(into: &mut Vec<::brine_job::Parameter>) {
                #(#declarations)*
            }

            fn take(bound: &mut ::brine_job::Bound<'_>) -> ::brine_value::Result<Self> {
                Ok(Self { #(#fields),* })
            }
        }
    })
}
