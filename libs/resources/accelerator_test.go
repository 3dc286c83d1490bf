package resources

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAcceleratorsAreToldFromOtherDevices(t *testing.T) {
	for want, names := range map[bool]string{
		true: `nvidia.com/gpu nvidia.com/gpu.shared nvidia.com/mig-1g.5gb nvidia.com/pgpu nvidia.com/gpumem nvidia.com/a100 nvidia.com/t4
			nvidia.com/GA102GL_A10 nvidia.com/NVIDIA_L40S-24Q nvidia.com/GRID_T4-1Q amd.com/gpu amd.com/cpx_nps4 gpu.intel.com/i915 gpu.intel.com/xe
			aliyun.com/gpu-mem volcano.sh/vgpu-number microsoft.com/directx google.com/tpu cloud-tpus.google.com/v3 aws.amazon.com/neuron
			aws.amazon.com/neuroncore aws.amazon.com/neurondevice habana.ai/gaudi huawei.com/Ascend910 cambricon.com/mlu370 graphcore.ai/ipu
			xilinx.com/fpga-xilinx_u200 fpga.intel.com/af-695.d84 npu.intel.com/accel example.com/gpu example.com/accelerator`,
		false: `cpu memory pods gpu hugepages-2Mi kubernetes.io/gpu vpc.amazonaws.com/pod-eni vpc.amazonaws.com/efa vpc.amazonaws.com/PrivateIPv4Address
			networking.gke.io.networks/gpu-rdma-0 intel.com/sriov_netdevice openshift.io/mlxnics rdma/hca_shared_devices_a nvidia.com/hostdev nvidia.com/mlnxnics
			nvidia.com/rdma_shared_device_a nvidia.com/mlx5_p0 nvidia.com/roce_gdr nvidia.com/cx7 devices.kubevirt.io/kvm devices.kubevirt.io/tun
			devices.kubevirt.io/vhost-net smarter-devices/fuse github.com/fuse sgx.intel.com/epc gpu.intel.com/i915_monitoring example.com/licence
			example.com/gpu-solver-license example.com/output example.com/input example.com/migration example.com/never-seen`,
	} {
		for name := range strings.FieldsSeq(names) {
			assert.Equal(t, want, IsAccelerator(name), name)
			assert.Equal(t, want, IsAccelerator(name), "%s, when remembered", name)
		}
	}
}

func TestOnlyAcceleratorsAreTotalled(t *testing.T) {
	list := FromMap(map[string]int64{CPU: 8000, "vpc.amazonaws.com/pod-eni": 9, "nvidia.com/gpu": 2, "nvidia.com/mig-1g.5gb": 7, "amd.com/gpu": -1})
	assert.EqualValues(t, 9000, list.Accelerators())
	assert.EqualValues(t, 18000, list.Devices())
}

func TestInventedNamesAreJudgedButNotAllRemembered(t *testing.T) {
	for i := range 2 * maxVerdicts {
		assert.True(t, IsAccelerator("example.com/gpu-"+strconv.Itoa(i)))
	}
	remembered := 0
	for range verdicts.Range {
		remembered++
	}
	assert.LessOrEqual(t, remembered, maxVerdicts)
}
