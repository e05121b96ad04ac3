#pragma once

#include "hal/operations/general/activations.h"
#include "hal/operations/general/attention.h"
#include "hal/operations/general/conversion.h"
#include "hal/operations/general/convolution.h"
#include "hal/operations/general/fourier.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/matrix.h"
#include "hal/operations/general/normalization.h"
#include "hal/operations/general/padding.h"
#include "hal/operations/general/pooling.h"
#include "hal/operations/general/positions.h"
#include "hal/operations/general/random.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"
#include "hal/operations/general/resizing.h"
#include "hal/operations/specialized/detection.h"
#include "hal/operations/specialized/lookup.h"
#include "hal/operations/specialized/lstm.h"
#include "hal/operations/specialized/recurrent.h"
#include "hal/operations/specialized/regions.h"
#include "service/workers/wire/type_list.h"

namespace nnhal::workers {

// All that Node::parameters may hold. The fields of each are found by the compiler.
using ParameterTypes = TypeList<
    AttentionParameters, BlockParameters, BoxNmsParameters, BoxTransformParameters, CastParameters,
    ChannelShuffleParameters, ConvolutionParameters, CumsumParameters, DftParameters, EluParameters,
    GatherParameters, GeluParameters, InstanceNormalizationParameters, JoinParameters,
    KeypointParameters, L2NormalizationParameters, LocalResponseParameters, LshProjectionParameters,
    LstmParameters, MatMulParameters, NormParameters, PadParameters, PoolingParameters,
    PostprocessingParameters, ProposalParameters, RandomParameters, RangeParameters,
    ReductionParameters, ResizeParameters, RnnParameters, RoiParameters, ScatterParameters,
    SliceParameters, SoftmaxParameters, SuppressionParameters, SvdfParameters, TableParameters,
    TransposeConvolutionParameters, TransposeParameters, UniqueParameters>;

}  // namespace nnhal::workers
