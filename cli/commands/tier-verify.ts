import { readDeclarations, type DeclarationOptions } from '../../offline/declarations.ts';
import { withTier } from '../../tiers/open.ts';
import { verifyTier, type VerifyOptions } from '../../tiers/verify.ts';
import { printJson, printVerification } from '../output/tier-formats.ts';

type Options = VerifyOptions & DeclarationOptions & { output: 'text' | 'json' };

export async function run(options: Options, [name = '', ...paths]: string[]): Promise<void> {
  const declarations = await readDeclarations(paths, options);
  const report = await withTier(name, declarations, { ...options, isReadOnly: true }, (tier) =>
    verifyTier(tier, options),
  );
  const { unreadable, ...rest } = report;
  await (options.output === 'json' ? printJson(rest, 'unreadable', unreadable) : printVerification(report));
  process.exitCode = unreadable.count > 0 ? 2 : 0;
}
