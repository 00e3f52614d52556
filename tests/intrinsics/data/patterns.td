class Rounded : DefaultAttrsIntrinsic<[llvm_anyfloat_ty], [LLVMMatchType<0>, llvm_i8_ty], [ImmArg<ArgIndex<1>>]>;
foreach clamp = ["", "_sat", "_relu"] in
  def int_nvvm_demo # clamp : Rounded;
foreach ftz = ["", "_ftz"] in
  def int_nvvm_other # ftz : Rounded;
foreach half = ["low", "high"] in
  def int_nvvm_ # half # _to_half : Intrinsic<[llvm_half_ty], [llvm_float_ty, llvm_i1_ty], [ImmArg<ArgIndex<1>>]>;
def int_nvvm_send : Intrinsic<[], [llvm_anyint_ty, llvm_i64_ty, llvm_i1_ty], [ImmArg<ArgIndex<2>>]>;
def int_nvvm_squeeze : Intrinsic<[llvm_anyint_ty, llvm_anyvector_ty], [llvm_anyvector_ty]>;

// A float has a flag that an integer lacks.
def int_nvvm_fold_i32 : Intrinsic<[llvm_i32_ty], [llvm_ptr_ty]>;
def int_nvvm_fold_f32 : Intrinsic<[llvm_float_ty], [llvm_ptr_ty, llvm_i1_ty], [ImmArg<ArgIndex<1>>]>;
