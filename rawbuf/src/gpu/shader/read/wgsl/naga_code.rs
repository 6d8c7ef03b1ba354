//! What a naga module's functions do with its variables. This file serves each version of naga.

use std::collections::HashSet;
use std::vec::Vec;

use super::naga::front::Typifier;
use super::naga::proc::ResolveContext;
use super::naga::{
    Block, Expression, Function, Handle, ImageClass, Module, ScalarKind, Statement, TypeInner,
};
use crate::gpu::layout::tree::is_named_like_padding;
use crate::gpu::shader::read::uses::Uses;

/// Variables go by their indices. Entry points are numbered after the other functions.
#[derive(Default)]
pub(super) struct Code<'m> {
    pub uses: Uses,
    /// The textures that may be sampled, and the samplers that are used with one which cannot be filtered.
    pub sampled: HashSet<u32>,
    pub unfiltered: HashSet<u32>,
    /// The names of members that look like padding, and are read.
    pub read_padding: HashSet<&'m str>,
}

impl<'m> Code<'m> {
    pub(super) fn of(module: &'m Module) -> Self {
        let mut code = Self::default();
        let has_padding = |inner: &TypeInner| matches!(inner, TypeInner::Struct { members, .. } if members.iter().any(|member| member.name.as_deref().is_some_and(is_named_like_padding)));
        let has_padding = module.types.iter().any(|(_, ty)| has_padding(&ty.inner));
        let functions = module
            .functions
            .iter()
            .map(|(_, function)| function)
            .chain(module.entry_points.iter().map(|entry| &entry.function));
        for (number, function) in (0..).zip(functions) {
            code.add(module, number, function);
            if has_padding {
                code.add_read_padding(module, function);
            }
        }
        code
    }

    fn add(&mut self, module: &Module, number: u32, function: &Function) {
        // An element of a binding array comes from that array's variable.
        let origin = |expression: Handle<Expression>| {
            let base = match function.expressions[expression] {
                Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => base,
                _ => expression,
            };
            if let Expression::GlobalVariable(variable) = function.expressions[base] {
                Some(variable)
            } else {
                None
            }
        };
        for (_, expression) in function.expressions.iter() {
            match *expression {
                Expression::GlobalVariable(variable) => {
                    self.uses.variables.entry(number).or_default().push(variable.index() as u32)
                }
                Expression::ImageSample { image, sampler, .. } => {
                    self.sampled.extend(origin(image).map(|variable| variable.index() as u32));
                    let class = origin(image)
                        .map(|variable| &module.types[module.global_variables[variable].ty].inner);
                    if let Some(TypeInner::Image {
                        class:
                            ImageClass::Depth { .. }
                            | ImageClass::Sampled { kind: ScalarKind::Sint | ScalarKind::Uint, .. },
                        ..
                    }) = class
                    {
                        self.unfiltered
                            .extend(origin(sampler).map(|variable| variable.index() as u32));
                    }
                }
                _ => {}
            }
        }
        let mut pending: Vec<&Block> = Vec::from([&function.body]);
        while let Some(block) = pending.pop() {
            for statement in block.iter() {
                match statement {
                    Statement::Block(inner) => pending.push(inner),
                    Statement::If { accept, reject, .. } => pending.extend([accept, reject]),
                    Statement::Loop { body, continuing, .. } => pending.extend([body, continuing]),
                    Statement::Switch { cases, .. } => {
                        pending.extend(cases.iter().map(|case| &case.body))
                    }
                    Statement::Call { function: callee, arguments, .. } => {
                        self.uses.callees.entry(number).or_default().push(callee.index() as u32);
                        self.sampled.extend(
                            arguments
                                .iter()
                                .filter_map(|argument| origin(*argument))
                                .map(|variable| variable.index() as u32),
                        );
                    }
                    _ => {}
                }
            }
        }
    }

    fn add_read_padding(&mut self, module: &'m Module, function: &Function) {
        let (context, mut typifier) = (
            ResolveContext::with_locals(module, &function.local_variables, &function.arguments),
            Typifier::new(),
        );
        for (_, expression) in function.expressions.iter() {
            let &Expression::AccessIndex { base, index } = expression else { continue };
            if typifier.grow(base, &function.expressions, &context).is_err() {
                return;
            }
            let whole = match *typifier.get(base, &module.types) {
                TypeInner::Pointer { base, .. } => Some(base),
                _ => typifier[base].handle(),
            };
            if let Some(TypeInner::Struct { members, .. }) =
                whole.map(|whole| &module.types[whole].inner)
            {
                self.read_padding
                    .extend(members.get(index as usize).and_then(|member| member.name.as_deref()));
            }
        }
    }
}
