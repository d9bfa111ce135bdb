//! The sparse row update: a unit for each value.

use burn::backend::cubecl::dtype_to_storage_type;
use burn::cubecl;
use burn_cubecl::tensor::CubeTensor;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

#[cube(launch)]
fn write_rows_kernel<I: Numeric>(
    table: &mut Tensor<f32>,
    rows: &Tensor<I>,
    values: &Tensor<f32>,
    #[define(I)] _index_type: ElemType,
) {
    let at = ABSOLUTE_POS / values.shape(1);
    let column = ABSOLUTE_POS % values.shape(1);
    if at < values.shape(0) {
        let row = usize::cast_from(rows[at * rows.stride(0)]);
        let place = row * table.stride(0) + column * table.stride(1);
        table[place] = values[at * values.stride(0) + column * values.stride(1)];
    }
}

pub fn write(table: CubeTensor, rows: CubeTensor, values: CubeTensor) -> CubeTensor {
    let table = if table.can_mut() && table.is_nonoverlapping() { table } else { table.copy() };
    let count = values.meta.num_elements();
    let (cube, index_type) =
        (CubeDim::new(&table.client, count), dtype_to_storage_type(rows.dtype));
    write_rows_kernel::launch(
        &table.client,
        calculate_cube_count_elemwise(&table.client, count, cube),
        cube,
        table.clone().into_tensor_arg(),
        rows.into_tensor_arg(),
        values.into_tensor_arg(),
        index_type,
    );
    table
}
