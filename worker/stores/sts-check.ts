import { httpTransport } from '../../backends/http/transport.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { networkFailure } from '../../failures/classify.ts';
import { forPlatformTeam, transient, type Failure } from '../../failures/failure.ts';
import { isObject, parseJson } from '../../schemas/values/json.ts';
import { LIMITS } from '../../schemas/validation/limits.ts';
import { ABOUT_PATH, type About, type StsSettings } from '../../schemas/keys/sts.ts';
import type { CheckSts } from '../../engine/loop/context.ts';

const DEADLINE_MS = 5000;
const REUSE_MS = 5000;
const UNTRIED_RETRY_MS = 1000;

function whatIsWrong(about: About, settings: StsSettings, namespace: string): string | undefined {
  if (about.namespace !== settings.namespace)
    return `has another --sts-namespace than the worker's ${settings.namespace}`;
  if (about.watched.length > 0 && !about.watched.includes(namespace)) return `lacks ${namespace} in --watch-namespaces`;
  return about.mayReviewTokens ? undefined : 'may not create TokenReviews';
}

function notReached({ reaches }: About, account: string | undefined): Failure | undefined {
  if (!reaches || account === undefined || reaches[account]) return undefined;
  return reaches[account] === undefined
    ? transient('Progressing', 'waiting for tenantry sts to try the store').with({ retryAfterMs: UNTRIED_RETRY_MS })
    : forPlatformTeam(transient('WaitingForSts', 'tenantry sts cannot reach the store: that is for the platform team'));
}

/** Asks `tenantry sts` whether it can serve a namespace. All AccessKeys share one answer. */
export function stsCheck(settings: StsSettings): CheckSts {
  const [transport, { origin }] = [httpTransport(DEADLINE_MS, settings.ca), new URL(settings.endpoint)];
  /** Resolves to its answer, or to why there is none. */
  async function ask(): Promise<About | string> {
    try {
      const request = { origin, method: 'GET', path: ABOUT_PATH, headers: {}, maxReplyBytes: LIMITS.replyBytes };
      const { status, body } = await transport(request);
      const about = parseJson(body);
      const isAbout = status === 200 && isObject(about) && Array.isArray(about.watched);
      return isAbout ? (about as unknown as About) : `does not answer at ${origin} (HTTP ${status})`;
    } catch (error) {
      return `cannot be reached: ${networkFailure(origin, error).message}`;
    }
  }
  const answers = new SharedRead(async () => {
    const answer = await ask();
    // One replica may just have gone.
    return typeof answer === 'string' ? ask() : answer;
  }, REUSE_MS);
  return async (namespace, account) => {
    const recent = await answers.recent();
    const answer = typeof recent !== 'string' && notReached(recent, account) ? await answers.fresh() : recent;
    const problem = typeof answer === 'string' ? answer : whatIsWrong(answer, settings, namespace);
    if (problem)
      throw forPlatformTeam(transient('WaitingForSts', `tenantry sts ${problem}: that is for the platform team`));
    const failure = typeof answer === 'string' ? undefined : notReached(answer, account);
    if (failure) throw failure;
  };
}
