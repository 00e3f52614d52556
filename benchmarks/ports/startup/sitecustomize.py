"""Python runs this on start-up in verify's workers, which import the kernels' modules too."""

from benchmarks.ports import vllm_stand_ins

vllm_stand_ins.install()
