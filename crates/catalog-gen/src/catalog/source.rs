//! The public items of a Rust source file, with their signatures and doc comments.

use proc_macro2::Span;
use syn::{
    Attribute, Expr, ExprLit, Fields, ImplItem, Lit, Meta, TraitItem, Visibility, spanned::Spanned,
};

use crate::page::collapse_whitespace;

/// A public item, or one of its fields, variants, constants or methods.
pub(crate) struct Item {
    pub name: String,
    pub signature: String,
    pub docs: String,
    pub members: Vec<Item>,
}

/// The public members of the `impl` blocks for `type_name` in `file`.
pub(super) fn parse_impl_members(file: &syn::File, type_name: &str) -> Vec<Item> {
    let is_for_type = |block: &syn::ItemImpl| {
        matches!(&*block.self_ty, syn::Type::Path(self_type)
            if self_type.path.segments.last().is_some_and(|segment| segment.ident == type_name))
    };
    let blocks = file.items.iter().filter_map(|item| match item {
        syn::Item::Impl(block) if is_for_type(block) && !is_test_only(&block.attrs) => Some(block),
        _ => None,
    });
    blocks.flat_map(|block| &block.items).filter_map(parse_public_member).collect()
}

pub(super) fn defines_type(file: &syn::File, name: &str) -> bool {
    file.items.iter().any(|item| match item {
        syn::Item::Struct(item) => item.ident == name,
        syn::Item::Enum(item) => item.ident == name,
        _ => false,
    })
}

/// Whether an item is public, documented by rustdoc, and compiled outside tests.
pub(super) fn is_exported(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    is_public(visibility)
        && !is_test_only(attributes)
        && !has_attribute(attributes, "doc", "hidden")
}

pub(super) fn is_test_only(attributes: &[Attribute]) -> bool {
    has_attribute(attributes, "cfg", "test")
}

fn has_attribute(attributes: &[Attribute], name: &str, argument: &str) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        Meta::List(list) => {
            list.path.is_ident(name)
                && list.tokens.to_string().split([' ', ',', '(', ')']).any(|word| word == argument)
        }
        _ => false,
    })
}

impl Item {
    fn new(name: &impl ToString, signature: String, attributes: &[Attribute]) -> Self {
        Self {
            name: name.to_string(),
            signature,
            docs: parse_docs(attributes),
            members: Vec::new(),
        }
    }

    fn from_function(signature: &syn::Signature, attributes: &[Attribute]) -> Self {
        Self::new(&signature.ident, get_source_text(signature.span()), attributes)
    }

    fn from_constant(name: &syn::Ident, value_type: &syn::Type, attributes: &[Attribute]) -> Self {
        Self::new(name, format!("const {name}: {}", get_source_text(value_type.span())), attributes)
    }

    fn with_members(self, members: impl Iterator<Item = Self>) -> Self {
        Self { members: members.collect(), ..self }
    }
}

pub(super) fn parse_public_item(item: &syn::Item) -> Option<Item> {
    let create_type = |keyword: &str, name: &syn::Ident, attributes| {
        Item::new(name, format!("{keyword} {name}"), attributes)
    };
    let (visibility, attributes, item) = match item {
        syn::Item::Struct(declaration) => {
            let public =
                declaration.fields.iter().filter(|field| is_exported(&field.vis, &field.attrs));
            let fields = public.filter_map(|field| {
                Some(Item::new(field.ident.as_ref()?, format_field(field), &field.attrs))
            });
            (
                &declaration.vis,
                &declaration.attrs,
                create_type("struct", &declaration.ident, &declaration.attrs).with_members(fields),
            )
        }
        syn::Item::Enum(declaration) => (
            &declaration.vis,
            &declaration.attrs,
            create_type("enum", &declaration.ident, &declaration.attrs)
                .with_members(declaration.variants.iter().map(parse_variant)),
        ),
        syn::Item::Trait(declaration) => {
            let methods = declaration.items.iter().filter_map(|member| match member {
                TraitItem::Fn(method) => {
                    let mut item = Item::from_function(&method.sig, &method.attrs);
                    item.signature += if method.default.is_some() { " { … }" } else { "" };
                    Some(item)
                }
                _ => None,
            });
            (
                &declaration.vis,
                &declaration.attrs,
                create_type("trait", &declaration.ident, &declaration.attrs).with_members(methods),
            )
        }
        syn::Item::Type(declaration) => {
            let signature = format!(
                "type {}{} = {}",
                declaration.ident,
                get_source_text(declaration.generics.span()),
                get_source_text(declaration.ty.span())
            );
            (
                &declaration.vis,
                &declaration.attrs,
                Item::new(&declaration.ident, signature, &declaration.attrs),
            )
        }
        syn::Item::Fn(declaration) => (
            &declaration.vis,
            &declaration.attrs,
            Item::from_function(&declaration.sig, &declaration.attrs),
        ),
        syn::Item::Const(declaration) => (
            &declaration.vis,
            &declaration.attrs,
            Item::from_constant(&declaration.ident, &declaration.ty, &declaration.attrs),
        ),
        _ => return None,
    };
    is_exported(visibility, attributes).then_some(item)
}

fn parse_public_member(member: &ImplItem) -> Option<Item> {
    match member {
        ImplItem::Fn(declaration) if is_exported(&declaration.vis, &declaration.attrs) => {
            Some(Item::from_function(&declaration.sig, &declaration.attrs))
        }
        ImplItem::Const(declaration) if is_public(&declaration.vis) => {
            Some(Item::from_constant(&declaration.ident, &declaration.ty, &declaration.attrs))
        }
        _ => None,
    }
}

fn parse_variant(variant: &syn::Variant) -> Item {
    let (name, fields) =
        (&variant.ident, variant.fields.iter().map(format_field).collect::<Vec<_>>().join(", "));
    let signature = match variant.fields {
        Fields::Named(_) => format!("{name} {{ {fields} }}"),
        Fields::Unnamed(_) => format!("{name}({fields})"),
        Fields::Unit => name.to_string(),
    };
    Item::new(name, signature, &variant.attrs)
}

fn format_field(field: &syn::Field) -> String {
    let name = field.ident.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    name + &get_source_text(field.ty.span())
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

/// The source text, on one line however rustfmt wrapped declaration.
fn get_source_text(span: Span) -> String {
    collapse_whitespace(&span.source_text().unwrap_or_default())
        .replace("( ", "(")
        .replace(", )", ")")
}

fn parse_docs(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        },
        _ => None,
    });
    // An example belongs in rustdoc, which compiles declaration.
    lines.take_while(|line| !line.starts_with("```")).collect::<Vec<_>>().join("\n")
}
