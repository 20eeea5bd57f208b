// Setup's offer to whoever has another agent's home. It comes first, so that later questions start from what it brings.
import { Refusal } from '../../hub/runtime/errors.ts';
import { listed, planMove } from '../import/move.ts';
import { isHome, PROGRAMS, usualFolder } from '../import/programs.ts';
import type { Interview, Values } from './interview.ts';

export async function offerImport(interview: Interview): Promise<Values> {
  for (const program of PROGRAMS) {
    const settings = interview.settings();
    const folder = usualFolder(program, settings.source.environment);
    if (!folder || !isHome(program, folder)) continue;
    if (!(await interview.confirm(`${program.title} has a home in ${folder}. See what can be imported?`))) continue;
    const question = `Copy its keys and bot tokens too? Then stop ${program.title} now, since a bot cannot serve both.`;
    const secrets = await interview.confirm(question, { suggestion: false });
    const move = await planMove(program, folder, settings, { secrets, owner: [] }).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      interview.say('error', error.message);
    });
    if (!move) continue;
    interview.say('info', move.carried.length > 0 ? listed('The plan:', move.carried) : 'It has nothing new.');
    if (move.carried.length > 0 && (await interview.confirm('Import this?')))
      interview.say('success', ['Imported.', ...move.apply()].join('\n'));
    if (move.left.length > 0)
      interview.say('warn', listed(`Left behind by "hubbub import ${program.name}":`, move.left));
  }
  return {};
}
