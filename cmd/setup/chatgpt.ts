// OpenAI's "Sign in with ChatGPT" for open-source apps. The first sign-in registers a client that is the owner's own.
import { randomUUID } from 'node:crypto';
import { PLAN_PROVIDER, PLAN_RESOURCE, type Plan } from '../../hub/config/chatgpt.ts';
import { PLAN_USAGE_PAGE } from '../../hub/models/chatgpt.ts';
import { listModels } from '../../hub/models/listing.ts';
import { systemClock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { OAuthLogin } from '../../hub/runtime/oauth/login.ts';
import { OAuthRefusal, requestTokens, type Tokens } from '../../hub/runtime/oauth/tokens.ts';
import { authorizeInBrowser } from './browser-sign-in.ts';
import type { Interview, Values } from './interview.ts';
import { pickModel } from './pick-model.ts';

const NEW_CLIENT = 'dynamic_agent_client';
const PLAN_SCOPE = 'chatgpt.tokens.use.direct';
const NOTICE = `Hubbub will use your ChatGPT Plus or Pro plan. Manage its share at ${PLAN_USAGE_PAGE}.
OpenAI gets what you and your agent write and read. The login stays on this machine, which must be yours alone to control.
OpenAI's terms keep the plan to you: other people who write to this hub need a model with a key.`;

/** The login is saved as soon as there is one. Resolves with the values of a model that has been seen to work. */
export async function askForChatGpt(interview: Interview): Promise<Values> {
  const { clientId, plan } = interview.settings().models.chatgpt;
  interview.say('info', NOTICE);
  const chosen = await interview.choose('Use your ChatGPT plan?', [
    ...(plan ? [['keep', 'Keep this login, and choose a model'] as const] : []),
    ['same', 'Continue with ChatGPT'],
    ...(clientId ? [['other', 'Continue with ChatGPT, on another account'] as const] : []),
    ...(plan ? [['out', 'Sign out'] as const] : []),
    ['none', 'Not now'],
  ]);
  if (chosen === 'none') return {};
  if (chosen === 'out' && plan) return signOut(interview, plan);
  try {
    if (chosen !== 'keep') await signIn(interview, chosen === 'same' ? clientId : undefined);
  } catch (error) {
    if (!(error instanceof SignInFailure)) throw error;
    interview.say('error', error.message);
    return {};
  }
  return chooseModel(interview);
}

class SignInFailure extends Refusal {}

function loginOf(interview: Interview, { login, dataDir }: Plan): OAuthLogin {
  return new OAuthLogin(login, { dataDir, secrets: interview.settings().secrets, clock: systemClock });
}

async function signIn(interview: Interview, knownId: string | undefined): Promise<void> {
  const { issuer, tokenUrl, plan: before, hostId = `urn:uuid:${randomUUID()}` } = interview.settings().models.chatgpt;
  interview.save({ CHATGPT_HOST_ID: hostId });
  const nonce = randomUUID();
  const parameters = {
    client_id: knownId ?? NEW_CLIENT,
    ext_agent_host_id: hostId,
    scope: `openid profile email offline_access resource.invoke ${PLAN_SCOPE}`,
    resource: PLAN_RESOURCE,
    nonce,
    ...(!knownId && { agent_name_hint: 'Hubbub' }),
    // Without it, a client that was once refused the plan is not asked again.
    ...(knownId && !before && { prompt: 'consent' }),
  };
  const back = await authorizeInBrowser(interview, `${issuer}/api/accounts/authorize`, parameters, '/auth/callback');
  if (typeof back === 'string') throw new SignInFailure(back);
  const id = back.answer.get('client_id') ?? knownId;
  if (!id || id === NEW_CLIENT || (knownId && id !== knownId))
    throw new SignInFailure('The sign-in came back without the client that it was for. Paste the whole address.');
  // A second try must not register a second client.
  if (!before) interview.save({ CHATGPT_CLIENT_ID: id });

  const { tokens, email } = await requestTokens({ tokenUrl, id }, { ...back.grant, resource: PLAN_RESOURCE })
    .then(async (given) => ({ tokens: given, email: await verifiedEmail(given, { issuer, id, nonce }) }))
    .catch((error: unknown) => {
      const hint =
        error instanceof OAuthRefusal && error.code === 'invalid_grant' ? ' It takes a Plus or Pro plan.' : '';
      throw new SignInFailure(`The sign-in failed (${describeError(error)}).${hint}`);
    });
  if (!tokens.refreshToken || !tokens.scope?.split(' ').includes(PLAN_SCOPE))
    throw new SignInFailure('You signed in without allowing the use of your plan. Sign in again, and allow it.');

  const values = { CHATGPT_CLIENT_ID: id, CHATGPT_REFRESH_TOKEN: tokens.refreshToken };
  const { plan } = interview.settings(values).models.chatgpt;
  if (plan) loginOf(interview, plan).keep(tokens);
  interview.save(values);
  interview.say('success', `Signed in as ${email}.`);
}

async function verifiedEmail(
  { idToken = '' }: Tokens,
  { issuer, id, nonce }: { issuer: string; id: string; nonce: string },
): Promise<string> {
  const { createRemoteJWKSet, jwtVerify } = await import('jose');
  const keys = createRemoteJWKSet(new URL(`${issuer}/.well-known/jwks.json`));
  const { payload } = await jwtVerify(idToken, keys, { issuer, audience: id, requiredClaims: ['sub', 'exp'] });
  if (payload.nonce !== nonce) throw new Error('the identity is that of another sign-in');
  return String(typeof payload.email === 'string' ? payload.email : payload.sub);
}

async function chooseModel(interview: Interview): Promise<Values> {
  const { providers, model: before, fallback } = interview.settings().models;
  const provider = providers.get(PLAN_PROVIDER);
  if (!provider?.plan) return {};
  const key = await loginOf(interview, provider.plan).accessToken();
  const list = await interview.during('Asking for its models', listModels({ ...provider, key }));
  if (list.kind !== 'listed') {
    interview.say('error', `Its models cannot be listed (${list.why}). Run "hubbub setup chatgpt" again.`);
    return {};
  }
  const values = await pickModel(interview, { provider, models: list.models, values: {} });
  if (!values) return {};
  const background = await interview.confirm(
    'May your schedules, hooks and clients, and memory, use the plan while you are away?',
    { suggestion: provider.plan.background },
  );
  const keeps =
    before &&
    !fallback &&
    !onPlan(before) &&
    (await interview.confirm(`Keep ${before} for other people, and for when OpenAI is down?`));
  return { ...values, CHATGPT_BACKGROUND: String(background), ...(keeps && { MODEL_FALLBACK: before }) };
}

const onPlan = (model: string | undefined): boolean => model?.startsWith(`${PLAN_PROVIDER}/`) ?? false;

async function signOut(interview: Interview, plan: Plan): Promise<Values> {
  const { chatgpt, model, fallback } = interview.settings().models;
  await loginOf(interview, plan)
    .revoke(`${chatgpt.issuer}/api/accounts/oauth/revoke`)
    .catch((error: unknown) =>
      interview.say(
        'warn',
        `OpenAI has not confirmed it (${describeError(error)}). Disconnect Hubbub in ChatGPT's settings.`,
      ),
    );
  return {
    CHATGPT_REFRESH_TOKEN: '',
    ...(onPlan(model) && { MODEL: onPlan(fallback) ? '' : (fallback ?? ''), MODEL_FALLBACK: '' }),
    ...(onPlan(fallback) && { MODEL_FALLBACK: '' }),
  };
}
