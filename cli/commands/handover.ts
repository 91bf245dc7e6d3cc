import type { Edit } from '../../handover/edits.ts';
import { planHandover, type HandoverOptions } from '../../handover/handover.ts';
import { LiveCluster, type ClusterOptions } from '../../kube/live.ts';
import { keyOf } from '../../schemas/resource.ts';
import { colors, printable } from '../../text/terminal.ts';

const lineOf = ({ subject, text }: Edit): string => `${colors.bold(printable(subject))} ${printable(text)}`;

export async function run(options: HandoverOptions & ClusterOptions, args: string[]): Promise<void> {
  const handover = await planHandover(new LiveCluster(options), args, options);
  if (!handover) return console.log('Nothing to hand over.');
  const notes = handover.notes.map((note) => `! ${printable(note)}`);
  if (!options.yes) {
    const pausing = `ObjectStore ${handover.stores.map(keyOf).join(' and ')} is paused during the handover. Keys and requests go on working.`;
    console.log(
      [...handover.steps.map(lineOf), ...notes, '', `${pausing} No object is copied. Pass --yes to do it.`].join('\n'),
    );
    process.exitCode = 2;
    return;
  }
  await handover.run((step) => console.log(lineOf(step)));
  const [what, from, to] = args;
  const next =
    what === 'cluster'
      ? `The worker's cluster id must be ${to}.`
      : `The resource ${from} can now be removed from Git. That changes nothing on the server.`;
  console.log([...notes, `Handed over. ${next}`].join('\n'));
}
