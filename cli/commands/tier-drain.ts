import { readDeclarations, type DeclarationOptions } from '../../offline/declarations.ts';
import { drainTier } from '../../tiers/drain/drain.ts';
import type { DrainOptions } from '../../tiers/drain/run.ts';
import { withTier } from '../../tiers/open.ts';
import { printDrain, printJson, printLook, problemLine } from '../output/tier-formats.ts';

type Options = DrainOptions & DeclarationOptions & { output: 'text' | 'json' };

export async function run(options: Options, [name = '', ...paths]: string[]): Promise<void> {
  const [isJson, isDryRun] = [options.output === 'json', Boolean(options.dryRun)];
  const declarations = await readDeclarations(paths, options);
  const report = await withTier(name, declarations, { ...options, isReadOnly: isDryRun }, (tier) =>
    drainTier(tier, options, {
      onLook: isJson ? () => undefined : printLook,
      onFailedProof: (problem) => console.error(`Stopping: ${problemLine(problem)}`),
    }),
  );
  const { problems, ...rest } = report;
  await (isJson ? printJson(rest, 'problems', problems) : printDrain(report, options));
  process.exitCode = report.isDone ? 0 : isDryRun ? 2 : 1;
}
