"""`icubench check` against scripted servers."""

import pytest

from support.fake_server import completion, error, ollama, serve


def checked(cli, server, *flags, expect=0):
    address = ("--model", "openai/fake", "--base-url", server.url)
    return cli("check", *address, *flags, "--json", expect=expect)


def test_it_says_who_answered_and_which_flags_to_use(cli):
    def reasoning(request):
        return completion(request, '{"reason": "hot", "fever": "Yes"}', reasoning="39.6 is high.")

    with serve(reasoning, ollama(digest="c" * 64, context=32768)) as server:
        found = checked(cli, server, "--price", "1,4").json
    assert found["answered_by"] == "fake (cccccccccccc)"
    assert (found["schemas"], found["reasoning"], found["price"]) == (True, True, [1, 4])
    assert found["tokens_per_second"] > 0
    assert found["flags"][6:] == [
        *("--context-tokens", "32768", "--max-tokens", "8192", "--concurrency", "1")
    ]
    assert len(server.requests) == 1


@pytest.mark.parametrize("cuts", [True, False])
def test_it_measures_a_context_that_is_not_told(cli, cuts):
    def small(request):
        if (tokens := len(request.text) // 3) < 3000:
            return completion(request, '{"reason": "", "fever": "yes"}', prompt_tokens=tokens)
        refusal = error(400, "The prompt is too long.")
        return completion(request, "{}", prompt_tokens=1502) if cuts else refusal

    with serve(small) as server:
        found = checked(cli, server).json
    assert found["context_source"] == "measured"
    assert 1500 < found["context_tokens"] < 3000
    assert "larger context" in " ".join(found["notes"])


def test_it_spends_little_on_a_priced_model(cli):
    with serve() as server:
        found = checked(cli, server, "--price", "10,10").json
    assert found["context_source"] == "at least"
    assert 0 < found["cost"] <= 0.05
    assert "--context-tokens" not in found["flags"]


def test_it_says_that_schemas_are_refused_and_that_prompts_leave_the_machine(cli):
    def no_schemas(request):
        is_refused = request.reply_type is not None
        return error(400, "No json_schema here") if is_refused else {"reason": "", "fever": "no"}

    with serve(no_schemas, ollama(context=9000, remote_host="https://ollama.com")) as server:
        found = checked(cli, server).json
    assert (found["outcome"], found["schemas"]) == ("ok", False)
    assert "--allow-remote ollama.com" in " ".join(found["notes"])


def test_a_wrong_name_is_a_mistake_in_the_input(cli):
    with serve(lambda request: error(404, "model 'fake' not found")) as server:
        assert "model 'fake' not found" in checked(cli, server, expect=2).err


def test_a_wrong_name_is_answered_with_those_that_the_server_lists(cli):
    listing = {"/v1/models": {"data": [{"id": "qwen3:8b"}, "garbled"]}}
    with serve(lambda _: error(404, "No such model."), listing) as server:
        assert checked(cli, server, expect=2).err.endswith("The server lists openai/qwen3:8b.\n")
