import { httpTransport } from '../../backends/http/transport.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { networkFailure } from '../../failures/classify.ts';
import { transient, type Failure } from '../../failures/failure.ts';
import { isObject, parseJson } from '../../schemas/json.ts';
import { LIMITS } from '../../schemas/limits.ts';
import { ABOUT_PATH, type StsSettings } from '../../schemas/sts.ts';

const DEADLINE_MS = 5000;
const REUSE_MS = 5000;
const TRIES = 2;

/** Asks `tenantry sts` whether it is up, and reads the Secrets that we write. All AccessKeys share one answer. */
export function stsCheck({ endpoint, namespace, ca }: StsSettings): () => Promise<void> {
  const [transport, { origin }] = [httpTransport(DEADLINE_MS, ca), new URL(endpoint)];
  async function whatIsWrong(): Promise<string | undefined> {
    try {
      const reply = await transport({
        origin,
        method: 'GET',
        path: ABOUT_PATH,
        headers: {},
        maxReplyBytes: LIMITS.replyBytes,
      });
      const about = parseJson(reply.body);
      if (reply.status !== 200 || !isObject(about)) return `does not answer at ${origin} (HTTP ${reply.status})`;
      return about.namespace === namespace ? undefined : `has another --sts-namespace than the worker's ${namespace}`;
    } catch (error) {
      return `cannot be reached: ${networkFailure(origin, error).message}`;
    }
  }
  const answers = new SharedRead(async (): Promise<Failure | undefined> => {
    let problem: string | undefined;
    // One replica may just have gone.
    for (let tries = 0; tries < TRIES && (tries === 0 || problem); tries++) problem = await whatIsWrong();
    return problem ? transient('WaitingForSts', `tenantry sts ${problem}: that is for the platform team`) : undefined;
  }, REUSE_MS);
  return async () => {
    const failure = await answers.recent();
    if (failure) throw failure;
  };
}
