import { z } from 'zod';
import { answerParent } from '../runtime/isolated-child.ts';
import { tablePrice } from './prices.ts';

await answerParent(async (input) => {
  const { provider, id } = z.object({ provider: z.string(), id: z.string() }).parse(input);
  return (await tablePrice(provider, id)) !== undefined;
});
