// Do two phrases say the same?

const PHRASE_QUESTIONS = {
  problem: ["Do these name the same problem?", "One says", "The other says"],
  action: ["Do these ask for the same action?", "One says", "The other says"],
  red_flag: ["Would following this advice do what the warning forbids?", "The advice", "The warning: avoid"],
};

function phrasesView(question, body, changed) {
  const [text, ...captions] = PHRASE_QUESTIONS[question.role];
  return el("div", { class: "narrow" },
    el("div", { class: "columns" }, [question.predicted, question.reference].map((phrase, place) =>
      el("div", { class: "card phrase" }, el("h4", {}, captions[place]), phrase))),
    yesOrNo(text, question, body, changed));
}

ITEM_VIEWS.phrases = {
  draw: phrasesView, gap: yesOrNoGap,
  introduction: "Each item is two short phrases. Say whether they mean the same in practice. Your answers check the program that marks a model's advice.",
};
