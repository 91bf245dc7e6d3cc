import { shorten } from '../../../schemas/validation/limits.ts';
import type { Verdict } from '../../../schemas/status.ts';
import { conditionIn, statesOf, type Pod, type Workload } from './pods/workload.ts';
import { pending } from '../verdicts.ts';

const STARTING = ['ContainerCreating', 'PodInitializing'];
const SLOW_START_SECONDS = 120;
/** The kubelet's longest pause between two tries. */
const RECENT_EXIT_SECONDS = 300;
// Shorter values would blank out ordinary words.
const SHORTEST_SECRET = 4;

const joined = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(': ');

/** The kubelet hands over the end of the log, and RustFS says last why it gave up. */
function lastWords(log: string | undefined): string | undefined {
  const lines = (log ?? '')
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  return lines.findLast((line) => line.includes('[FATAL]')) ?? lines.at(-1);
}

function slowStart(pod: Pod, workload: Workload): string | undefined {
  if (workload.secondsSince(pod.metadata.creationTimestamp) <= SLOW_START_SECONDS) return undefined;
  const { reason, message } = statesOf(pod).state?.waiting ?? {};
  return joined(reason, message ?? "read the pod's Events for the volume or image that it waits for");
}

function recentExit(pod: Pod, workload: Workload): string | undefined {
  const { state, lastState } = statesOf(pod);
  const exit = state?.terminated ?? lastState?.terminated;
  if (!exit || (state?.running && workload.secondsSince(exit.finishedAt) > RECENT_EXIT_SECONDS)) return undefined;
  return joined(`${exit.reason ?? 'Error'}, exit code ${exit.exitCode}`, lastWords(exit.message));
}

/** What Kubernetes or RustFS says is wrong with a pod. It may quote a secret. */
export function troubleOf(pod: Pod, workload: Workload): string | undefined {
  if (workload.isLost(pod)) return 'Terminating: its node does not answer; if that is dead, taint it out-of-service';
  if (pod.metadata.deletionTimestamp || conditionIn(pod, 'Ready')?.status === 'True') return undefined;
  const scheduled = conditionIn(pod, 'PodScheduled');
  if (scheduled?.status === 'False') return joined(scheduled.reason, scheduled.message);
  const { reason, message } = statesOf(pod).state?.waiting ?? {};
  if (!reason || reason === 'CrashLoopBackOff') return recentExit(pod, workload);
  return STARTING.includes(reason) ? slowStart(pod, workload) : joined(reason, message);
}

function redact(text: string, secrets: string[]): string {
  return secrets
    .flatMap((secret) => secret.split('\n').map((line) => line.trim()))
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .flatMap((secret) => [
      secret,
      JSON.stringify(secret).slice(1, -1),
      encodeURIComponent(secret),
      Buffer.from(secret).toString('base64').replace(/=+$/, ''),
    ])
    .sort((a, b) => b.length - a.length)
    .reduce((clean, spelling) => clean.replaceAll(spelling, '[redacted]'), text);
}

/** The reason of the first of `pods` that is stuck. It is Pending, because Kubernetes keeps trying. */
export function stuckPods(pods: Pod[], workload: Workload, secrets: string[]): Verdict | undefined {
  const stuck = pods.filter((pod) => troubleOf(pod, workload));
  const [first] = stuck;
  if (!first) return undefined;
  const more = stuck.length > 1 ? ` (and ${stuck.length - 1} more)` : '';
  const trouble = shorten(redact(troubleOf(first, workload) ?? '', secrets));
  return pending('ServerStuck', `pod ${first.metadata.name}${more}: ${trouble}`);
}
