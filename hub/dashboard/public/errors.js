// Tools word their refusals for a model, which can call again. A person has a form to mend instead.

/** @type {[RegExp, string][]} */
const FOR_A_PERSON = [
  [/^Nothing was done\. Check (.*)$/s, 'Check what you entered. $1'],
  [/: Too small: expected array to have >=1 \w+/g, ' must not be empty'],
  [/: Too small: expected \w+ to (have|be) >=/g, ' must $1 at least '],
  [/: Too big: expected \w+ to (have|be) <=/g, ' may $1 at most '],
  [/: Invalid option: expected /g, ' must be '],
  [/: (is required|cannot be empty|takes at)/g, ' $1'],
  [/, and call it again\./, ', and try again.'],
  [/ Call it again\./, ' Try again.'],
  // The page shows what such a tool or command would.
  [/ (\w+_\w+|\/tasks|"hubbub [^"]+") (shows|lists) [^.]*\./, ''],
];

/** @param {string} refusal */
export const forPerson = (refusal) => FOR_A_PERSON.reduce((text, [from, to]) => text.replace(from, to), refusal);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
