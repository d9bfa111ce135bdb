//! Gives every loss the same public methods.

/// Declares the module for a config that has `validate`, with the methods of its family.
macro_rules! loss_module {
    ($(#[$docs:meta])* $name:ident($config:ident): $family:ident) => {
        $(#[$docs])*
        #[derive(burn::module::Module, Debug)]
        pub struct $name {
            #[module(skip)]
            config: $config,
        }

        impl $config {
            /// Creates the loss.
            ///
            /// # Panics
            ///
            /// If [`Self::validate`] fails.
            #[track_caller]
            pub fn init(&self) -> $name {
                burn_formula::setting::or_panic(self.validate());
                $name {
                    config: self.clone(),
                }
            }
        }

        impl $name {
            $crate::module::loss_methods!($family);
        }
    };
}
pub(crate) use loss_module;

/// `forward`, `forward_no_reduction` and `terms`, for a family of losses.
macro_rules! loss_methods {
    (per_element) => {
        $crate::module::loss_methods!(
            per_element, "Scores and targets have one shape, and each element is a term.",
            [K: $crate::TargetKind] burn::Tensor<D, K>, [] D
        );
    };
    (per_sample) => {
        $crate::module::loss_methods!(
            per_sample, "Scores and targets are `[.., width]`, and the terms are `[..]`.",
            [K: $crate::TargetKind] burn::Tensor<D, K>, [const S: usize,] S
        );
    };
    (per_label) => {
        $crate::module::loss_methods!(
            per_target, "Scores are `[.., width]`. The labels, from 0, and the terms are `[..]`.",
            [const S: usize] burn::Tensor<S, burn::tensor::Int>, [] S
        );
    };
    (per_looked_up_label) => {
        $crate::module::loss_methods!(per_label);

        /// [`Self::terms`] for `[samples, width]` vectors, with labels that the host has.
        ///
        /// The host picks a sparse table's rows, so a tensor of labels has to be read back from a
        /// GPU for one. Given them here, it makes the GPU wait for nothing. Only the ignored label
        /// may then lie outside the classes, whatever its sample's weight.
        #[track_caller]
        pub fn terms_of_known<'a>(&'a self, hidden: burn::Tensor<2>, labels: &'a [i64]) -> $crate::Terms<'a> {
            $crate::Terms::per_known_label(self, hidden, labels)
        }
    };
    (per_value) => {
        $crate::module::loss_methods!(
            per_target, "Scores are `[.., width]`. The targets and the terms are `[..]`.",
            [const S: usize, K: $crate::TargetKind] burn::Tensor<S, K>, [] S
        );
    };
    (
        $constructor:ident, $shapes:literal,
        [$($generics:tt)*] $targets:ty, [$($output:tt)*] $rank:ident
    ) => {
        /// The loss as one number.
        ///
        #[doc = $shapes]
        #[track_caller]
        pub fn forward<const D: usize, $($generics)*>(
            &self,
            scores: burn::Tensor<D>,
            targets: $targets,
            reduction: $crate::Reduction,
        ) -> burn::Tensor<1> {
            self.terms(scores, targets).reduce(reduction)
        }

        /// Each term of the loss.
        ///
        #[doc = $shapes]
        #[track_caller]
        pub fn forward_no_reduction<const D: usize, $($output)* $($generics)*>(
            &self,
            scores: burn::Tensor<D>,
            targets: $targets,
        ) -> burn::Tensor<$rank> {
            self.terms(scores, targets).unreduced()
        }

        /// The terms of the loss, to be weighted and reduced.
        ///
        #[doc = $shapes]
        #[track_caller]
        pub fn terms<const D: usize, $($generics)*>(
            &self,
            scores: burn::Tensor<D>,
            targets: $targets,
        ) -> $crate::Terms<'_> {
            $crate::Terms::$constructor(self, scores, targets)
        }
    };
}
pub(crate) use loss_methods;
