// Runs in a process of its own.
import { answerParent } from '../runtime/isolated-child.ts';
import { fromHtml } from './html.ts';

await answerParent(async (html) => fromHtml(String(html)));
