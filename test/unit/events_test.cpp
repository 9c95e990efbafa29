#include "rank/event_stream.hpp"
#include "support.hpp"

using namespace feedbench;

TEST_CASE("events pass through a stream that is cut anywhere and mixed with other lines") {
  const StepRecords sent{3, 1, {{"block1", 1, 2, std::vector(5000, 0.25), std::vector(5000, 0.5)}}};
  const std::string text =
      "warning from ssh\r\n" + encode_event(sent) + "[1,0]<stdout>:" + encode_event(Alive{7});
  EventDecoder decoder;
  std::string stream;
  std::string other;
  std::vector<Event> events;
  for (size_t at = 0; at < text.size(); at += 777) {
    stream += text.substr(at, 777);
    for (auto& event : decoder.take(stream, other)) events.push_back(std::move(event));
  }
  REQUIRE(events.size() == 2);
  CHECK(std::get<StepRecords>(events[0]).blocks.at(0).compute == sent.blocks[0].compute);
  CHECK(std::get<Alive>(events[1]).rank == 7);
  CHECK(other == "warning from ssh\n");
}
