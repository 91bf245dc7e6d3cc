import { asFailure } from '../failures/failure.ts';
import { STS_AUDIENCE } from '../schemas/keys/sts.ts';
import type { KubeClient } from '../kube/client.ts';
import { StsError } from './protocol.ts';
import { SharedRead } from '../concurrency/shared-read.ts';

/** Who a token is for, as the API server says. */
export interface Caller {
  subject: string;
  namespace: string;
  serviceAccount: string;
  /** Missing for a token that is not bound to a pod. */
  pod: string | undefined;
}

interface Review {
  status?: {
    authenticated?: boolean;
    audiences?: string[];
    user?: { username?: string; extra?: Record<string, string[]> };
  };
}

const RETRY_MS = 2000;
const NOT_VALID = `the token is not valid: use the projected token of a running pod, with the audience ${STS_AUDIENCE}`;

export async function review(client: KubeClient, token: string): Promise<Caller> {
  const { status } = await client
    .request<Review>({
      operation: 'review a token',
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/tokenreviews',
      body: { spec: { token, audiences: [STS_AUDIENCE] } },
    })
    .catch((error: unknown) => {
      throw new StsError(
        'ServiceUnavailable',
        'the token cannot be checked now',
        asFailure(error).toVerdict([token]).message,
      );
    });
  const { username: subject = '', extra } = status?.user ?? {};
  const [, namespace, serviceAccount] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(subject) ?? [];
  // An authenticator that knows no audiences would accept a token that was meant for someone else.
  if (!status?.authenticated || !status.audiences?.includes(STS_AUDIENCE) || !namespace || !serviceAccount)
    throw new StsError('InvalidIdentityToken', NOT_VALID);
  return { subject, namespace, serviceAccount, pod: extra?.['authentication.kubernetes.io/pod-name']?.[0] };
}

/** Tells whether the API server lets us review tokens. After a yes it is not asked again. */
export function reviewTrial(client: KubeClient): () => Promise<boolean> {
  let hasWorked = false;
  const isAnswer = (error: unknown): boolean => error instanceof StsError && error.code === 'InvalidIdentityToken';
  const trials = new SharedRead(() => review(client, 'trial').then(() => true, isAnswer), RETRY_MS);
  return async () => (hasWorked ||= await trials.recent());
}
