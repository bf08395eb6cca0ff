//! What each kind of syntax node is to us, in all the grammars.

use tree_sitter::{Node, Tree};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    None,
    Name,
    Member,
    /// Names joined by `::`.
    Path,
    Call,
    Index,
    Assignment,
    /// Introduces local variables.
    Binding,
    Parameters,
    Function,
    Class,
    Block,
    Loop,
    /// Declares a field.
    Field,
    /// An enum's variant, whose fields are not those of a type.
    Variant,
    /// Gives a field or a keyword argument its value.
    Initializer,
    Global,
    Raise,
    Catch,
    Comparison,
    Decorator,
    Import,
    Comment,
    Text,
    /// The arguments of a Rust macro, which are not parsed.
    Tokens,
}

pub(super) fn role_of(kind: &str) -> Role {
    match kind {
        "identifier"
        | "type_identifier"
        | "shorthand_property_identifier"
        | "package_identifier" => Role::Name,
        "attribute" | "field_expression" | "member_expression" | "selector_expression" => {
            Role::Member
        }
        "scoped_identifier" => Role::Path,
        "call" | "call_expression" => Role::Call,
        "subscript" | "subscript_expression" | "index_expression" => Role::Index,
        "assignment"
        | "augmented_assignment"
        | "assignment_expression"
        | "augmented_assignment_expression"
        | "compound_assignment_expr"
        | "assignment_statement"
        | "update_expression"
        | "inc_statement"
        | "dec_statement" => Role::Assignment,
        "typed_parameter"
        | "default_parameter"
        | "typed_default_parameter"
        | "as_pattern_target"
        | "named_expression"
        | "for_in_clause"
        | "parameter"
        | "let_declaration"
        | "let_condition"
        | "match_pattern"
        | "required_parameter"
        | "optional_parameter"
        | "variable_declarator"
        | "parameter_declaration"
        | "short_var_declaration"
        | "var_spec"
        | "range_clause" => Role::Binding,
        "parameters" | "lambda_parameters" | "closure_parameters" | "formal_parameters" => {
            Role::Parameters
        }
        "function_definition"
        | "lambda"
        | "function_item"
        | "function_signature_item"
        | "closure_expression"
        | "function_declaration"
        | "generator_function_declaration"
        | "function_expression"
        | "arrow_function"
        | "method_definition"
        | "abstract_method_signature"
        | "method_declaration"
        | "func_literal" => Role::Function,
        "class_definition" | "class_declaration" | "class" | "impl_item" => Role::Class,
        "block" | "statement_block" | "match_arm" => Role::Block,
        "while_statement" | "do_statement" | "for_statement" | "for_in_statement"
        | "while_expression" | "loop_expression" | "for_expression" => Role::Loop,
        "field_declaration"
        | "public_field_definition"
        | "field_definition"
        | "property_signature" => Role::Field,
        "enum_variant" => Role::Variant,
        "field_initializer"
        | "shorthand_field_initializer"
        | "keyword_argument"
        | "pair"
        | "keyed_element" => Role::Initializer,
        "global_statement" => Role::Global,
        "raise_statement" | "throw_statement" => Role::Raise,
        "except_clause" | "catch_clause" => Role::Catch,
        "comparison_operator" | "binary_expression" => Role::Comparison,
        "decorator" => Role::Decorator,
        "import_statement" | "import_from_statement" | "use_declaration" | "import_spec" => {
            Role::Import
        }
        "comment" | "line_comment" | "block_comment" => Role::Comment,
        "string_content"
        | "string_fragment"
        | "interpreted_string_literal_content"
        | "raw_string_literal_content" => Role::Text,
        "token_tree" => Role::Tokens,
        _ => Role::None,
    }
}

/// The role of each kind of node in the tree's grammar, by the kind's number.
pub(super) fn roles(tree: &Tree) -> Vec<Role> {
    let grammar = tree.language();
    let role = |id| match grammar.node_kind_for_id(id) {
        Some(kind) if grammar.node_kind_is_named(id) => role_of(kind),
        _ => Role::None,
    };
    (0..grammar.node_kind_count() as u16).map(role).collect()
}

/// The child in the first of these fields that the node has.
pub(super) fn field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

pub(super) fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.named_children(&mut node.walk())
        .collect::<Vec<_>>()
        .into_iter()
}

pub(super) fn last_child(node: Node<'_>) -> Option<Node<'_>> {
    node.named_child(node.named_child_count().saturating_sub(1) as _)
}

pub(super) fn text_of<'s>(source: &'s str, node: Option<Node>) -> &'s str {
    node.and_then(|node| source.get(node.byte_range()))
        .unwrap_or_default()
}
