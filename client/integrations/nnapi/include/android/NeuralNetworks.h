/* The NNAPI C API, served by nnhal. Link with -lneuralnetworks.
 *
 * Functions return a ResultCode: UNEXPECTED_NULL for a missing pointer, BAD_DATA for a bad value,
 * and BAD_STATE for a call that comes too early or too late. With NNHAL_LOG=1 in the environment,
 * each failure is explained on standard error. One that fails to give an object gives NULL.
 *
 * One thread at a time may change an object, and any number may use a finished one. Every free
 * function accepts NULL, and an object keeps alive those that it was made from. */
#ifndef NNHAL_NEURAL_NETWORKS_H
#define NNHAL_NEURAL_NETWORKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "NeuralNetworksTypes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Devices. The first call finds the daemons, or starts a private one. Devices and their strings
 * last as long as the process. */

int ANeuralNetworks_getDeviceCount(uint32_t* count);
int ANeuralNetworks_getDevice(uint32_t index, ANeuralNetworksDevice** device);
int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name);
int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type);
int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version);

/* FeatureLevelCodes. */
int64_t ANeuralNetworks_getRuntimeFeatureLevel(void);
int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device, int64_t* level);

/* After DEAD_OBJECT: blocks until the device's daemon is back. Compilations then work again. */
int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device);

/* In nanoseconds. */
uint64_t ANeuralNetworks_getDefaultLoopTimeout(void);
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void);

/* Memory. The descriptor stays the caller's. A memfd sealed with F_SEAL_SHRINK, or a dma-buf, is
 * shared with the daemon. Any other file is copied from and to at each use. */

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory);
void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory);

/* Always BAD_DATA, since only Android has such buffers. */
int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* buffer,
                                                    ANeuralNetworksMemory** memory);

/* Memory on a device, for the inputs and outputs that its roles name. `frequency` is in (0, 1].
 * A role with a compilation that is unfinished, or has failed, is BAD_DATA. */

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** description);
void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* description);
int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* description,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency);
int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* description,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency);
int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* description, uint32_t rank,
                                            const uint32_t* dimensions);
int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* description);

/* The memory is used with offset and length 0. It is uninitialized until a copy or a run has filled
 * it, and again after one has failed to. If the roles are on several devices, shared memory stands
 * in, and the shape must be fully known. */
int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* description,
                                         ANeuralNetworksMemory** memory);

/* Copies all of `source`, which must have the size and type of `target`. */
int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* source,
                               const ANeuralNetworksMemory* target);

/* Models. Operands are numbered as they are added. Operations may be added in any order.
 * In every type, `dimensions` is NULL if and only if `dimensionCount` is 0. */

int ANeuralNetworksModel_create(ANeuralNetworksModel** model);
void ANeuralNetworksModel_free(ANeuralNetworksModel* model);
int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type);
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channels);

/* Copies a value of up to 128 bytes. A larger one must stay valid and unchanged until the model,
 * and any that refers to it, is finished. NULL with length 0 omits an optional operand. */
int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length);
int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length);

/* `value` is a finished model: a branch, condition or body. */
int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value);
int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t input_count,
                                      const uint32_t* inputs, uint32_t output_count,
                                      const uint32_t* outputs);
int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t input_count,
                                                  const uint32_t* inputs, uint32_t output_count,
                                                  const uint32_t* outputs);
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow);

/* Sorts the operations and validates the model. It may be called once, whatever the result. */
int ANeuralNetworksModel_finish(ANeuralNetworksModel* model);

/* For each operation, in the order in which they were added: whether any of `devices` runs it. */
int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t device_count, bool* supported);

/* Compilations, of finished models. */

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation);
int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t device_count,
                                                ANeuralNetworksCompilation** compilation);
void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation);
int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference);
int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority);

/* Timeouts are in nanoseconds, and 0 is none. They, and timing, need a compilation that was created
 * for exactly one device. */
int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t duration);

/* `token` has ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN bytes that differ between models. A cache
 * that cannot be used only means compiling anew. */
int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* folder, const uint8_t* token);

/* BAD_DATA if none of its devices supports the whole model. */
int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation);

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment);
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment);
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding);
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding);

/* Executions. Each argument is set once, and all before the first run. `type` may be NULL, or may
 * complete the shape that the model declares. NULL with length 0 omits an optional argument. */

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution);
void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution);
int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length);
int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length);
int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length);
int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length);

/* Lets a length exceed the argument's size. It must come before any argument is set. */
int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable);

/* Lets the execution run again once a run has ended, on the buffers' contents at that time. */
int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable);
int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure);
int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration);

/* For each WHILE. A value above the maximum is taken as the maximum. */
int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution, uint64_t duration);

/* Arguments that are missing or overlap are BAD_DATA. A run that meets shapes, indexes or other
 * values that an operation cannot take is OP_FAILED, in whichever way it was started. */
int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution);
int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event);

/* A burst runs one execution of its compilation at a time. Repeated runs are as fast without. */
int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst);
void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst);
int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst);

/* Runs when all `dependencies` have signalled, and fails if one does. `duration` is a timeout from
 * then on. Every output's shape must be known. */
int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t dependency_count, uint64_t duration, ANeuralNetworksEvent** event);

/* A fence is a kernel sync file, or the read end of a pipe that is polled and never read: a byte
 * means success, and a bare hang-up an error. In both calls the caller owns `fd`. It is -1 after
 * an error. */
int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, ANeuralNetworksEvent** event);
int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* fd);

/* Returns the result of the run. Freeing a run's event waits for it too. */
int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event);
void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event);

/* After a run that succeeded or ended in OUTPUT_INSUFFICIENT_SIZE. For an output that did not fit,
 * they give the shape that it needs and return that code. */
int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank);
int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions);

/* In nanoseconds, after a successful run with timing on. UINT64_MAX if the device does not say. */
int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution, int32_t code,
                                         uint64_t* duration);

/* Extensions, by a name such as "com.example.fft" and an id within it. An attribute is a hint,
 * which a device may ignore, and may be added once. */

int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice* device,
                                              const char* extension, bool* supported);
int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel* model, const char* extension,
                                                 uint16_t id, int32_t* type);
int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel* model,
                                                   const char* extension, uint16_t id,
                                                   ANeuralNetworksOperationType* type);
int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel* model, int32_t index,
                                                 const void* data, size_t length);
int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation* compilation,
                                                     const char* extension, uint16_t id,
                                                     const void* data, size_t length);
int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution* execution,
                                                   const char* extension, uint16_t id,
                                                   const void* data, size_t length);

#ifdef __cplusplus
}
#endif

#endif
