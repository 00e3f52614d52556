// llvm.nvvm.move.*, from `tileport intrinsics design --profile llvm`.

// The next two lines let llvm-tblgen read this file alone, without LLVM's own
// intrinsics. Leave them out when you move the rest into IntrinsicsNVVM.td.
#define TEST_INTRINSICS_SUPPRESS_DEFS
include "llvm/IR/Intrinsics.td"

let TargetPrefix = "nvvm" in {

def int_nvvm_move_tile_1d_rn :
  DefaultAttrsIntrinsic<[],
    [llvm_ptr_ty,  // p
     llvm_i32_ty,  // n
     llvm_i1_ty,   // flag_hint
     llvm_i32_ty], // flag_scope
    [ImmArg<ArgIndex<2>>,
     ImmArg<ArgIndex<3>>, Range<ArgIndex<3>, 0, 3>]>;

def int_nvvm_move_tile_1d_rz :
  DefaultAttrsIntrinsic<[],
    [llvm_ptr_ty,  // p
     llvm_i32_ty,  // n
     llvm_i1_ty,   // flag_hint
     llvm_i32_ty], // flag_scope
    [ImmArg<ArgIndex<2>>,
     ImmArg<ArgIndex<3>>, Range<ArgIndex<3>, 0, 3>]>;

def int_nvvm_move_tile_2d_rn :
  DefaultAttrsIntrinsic<[],
    [llvm_ptr_ty,  // p
     llvm_i32_ty,  // n
     llvm_i1_ty,   // flag_hint
     llvm_i32_ty], // flag_scope
    [ImmArg<ArgIndex<2>>,
     ImmArg<ArgIndex<3>>, Range<ArgIndex<3>, 0, 3>]>;

def int_nvvm_move_tile_2d_rz :
  DefaultAttrsIntrinsic<[],
    [llvm_ptr_ty,  // p
     llvm_i32_ty,  // n
     llvm_i1_ty,   // flag_hint
     llvm_i32_ty], // flag_scope
    [ImmArg<ArgIndex<2>>,
     ImmArg<ArgIndex<3>>, Range<ArgIndex<3>, 0, 3>]>;

def int_nvvm_move_im2col_2d_rn :
  DefaultAttrsIntrinsic<[],
    [llvm_ptr_ty,  // p
     llvm_i32_ty,  // n
     llvm_i1_ty,   // flag_hint
     llvm_i32_ty], // flag_scope
    [ImmArg<ArgIndex<2>>,
     ImmArg<ArgIndex<3>>, Range<ArgIndex<3>, 0, 3>]>;

def int_nvvm_move_im2col_2d_rz :
  DefaultAttrsIntrinsic<[],
    [llvm_ptr_ty,  // p
     llvm_i32_ty,  // n
     llvm_i1_ty,   // flag_hint
     llvm_i32_ty], // flag_scope
    [ImmArg<ArgIndex<2>>,
     ImmArg<ArgIndex<3>>, Range<ArgIndex<3>, 0, 3>]>;

} // TargetPrefix = "nvvm"
