// Tools word their refusals for a model, which can call again. A person has a form to mend instead.

/** @type {[RegExp, string][]} */
const FOR_A_PERSON = [
  [/^The arguments need mending \((.*)\)\. Call it again\.$/s, 'Check what you entered: $1.'],
  [/ Look at it, and call it again\./, ' Look at it, and try again.'],
  [/ Call it again\./, ' Try again.'],
  [/ (\w+_\w+|"hubbub [^"]+") (shows|lists) [^.]*\./, ''],
];

/** @param {string} refusal */
export const forPerson = (refusal) => FOR_A_PERSON.reduce((text, [from, to]) => text.replace(from, to), refusal);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
