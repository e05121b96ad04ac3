#include <sys/wait.h>

#include <csignal>

#include "tests/client/integrations/nnapi/objects.h"

namespace nnhal {
namespace {

TEST_F(NnapiTest, TimeoutsHoldWhileTheDaemonIsStopped) {
  constexpr uint64_t kTimeout = 20'000'000;
  ANeuralNetworksCompilation* compilation = Compile(Doubler());
  ANeuralNetworksCompilation* draft = DraftCompilation(Doubler());
  ANeuralNetworksExecution* plain = BoundExecution(compilation);
  ANeuralNetworksExecution* fenced = BoundExecution(compilation);
  EXPECT_WORKS(Compilation_setTimeout(draft, kTimeout));
  EXPECT_WORKS(Execution_setTimeout(plain, kTimeout));

  kill(Daemon()->pid(), SIGSTOP);
  waitpid(Daemon()->pid(), nullptr, WUNTRACED);
  EXPECT_RESULT(MISSED_DEADLINE_TRANSIENT, Compilation_finish(draft));
  EXPECT_RESULT(MISSED_DEADLINE_TRANSIENT, Execution_compute(plain));
  ANeuralNetworksEvent* event = nullptr;
  EXPECT_WORKS(Execution_startComputeWithDependencies(fenced, nullptr, 0, kTimeout, &event));
  EXPECT_RESULT(MISSED_DEADLINE_TRANSIENT, Event_wait(event));
  ANeuralNetworksEvent_free(event);
  kill(Daemon()->pid(), SIGCONT);

  EXPECT_THAT(y, testing::ElementsAre(0, 0));
  EXPECT_WORKS(Execution_compute(BoundExecution(compilation)));
  EXPECT_THAT(y, testing::ElementsAre(2, 4));
}

}  // namespace
}  // namespace nnhal
