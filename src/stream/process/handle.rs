//! Support for handles: the `Copy` values through which user functions refer to a state or a side output.

/// Identifies a state or a side output.
#[derive(Debug, Clone, Copy)]
pub(super) struct HandleId {
    /// The plan node of the operator that declared it.
    pub node_index: usize,
    /// Its index among that operator's states, or among its side outputs.
    pub index: usize,
}

/// Implements `Clone` and `Copy` for a handle type. A derive would also require them of the handle's value types.
macro_rules! impl_copy_for_handle {
    ($handle:ident<$($value:ident),*; $($ttl_policy:ident)?>) => {
        impl<$($value,)* $($ttl_policy: Copy)?> Clone for $handle<$($value,)* $($ttl_policy)?> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($value,)* $($ttl_policy: Copy)?> Copy for $handle<$($value,)* $($ttl_policy)?> {}
    };
}
pub(super) use impl_copy_for_handle;
