// How every process of Hubbub loads its modules. Importing this file sets it up, so it also serves for `--import`.
import { enableCompileCache, registerHooks } from 'node:module';
import { fileURLToPath } from 'node:url';
import { cached, strip } from './stripped.js';

const OWN = new URL('../..', import.meta.url).href;
/** zod loads its messages in sixty languages, which is a tenth of the modules of a hub. */
const ZOD_LOCALES = '/node_modules/zod/v4/locales/index.js';

/** A hub lasts, so it leaves stripping to a process that ends. */
let stripsElsewhere = ['start', 'setup'].includes(process.argv[2] ?? '');

enableCompileCache();
registerHooks({
  resolve(specifier, context, next) {
    // An import among the sources names its file exactly, so Node's search of the disk is spared.
    const { parentURL } = context;
    return specifier.startsWith('.') && specifier.endsWith('.ts') && parentURL?.startsWith(OWN)
      ? { url: new URL(specifier, parentURL).href, format: 'module', shortCircuit: true }
      : next(specifier, context);
  },
  load(url, context, next) {
    if (url.endsWith(ZOD_LOCALES))
      return { format: 'module', source: "export { default as en } from './en.js';", shortCircuit: true };
    if (!url.startsWith(OWN) || !url.endsWith('.ts')) return next(url, context);
    const { source = '' } = next(url, { ...context, format: 'module' });
    return {
      format: 'module',
      source: withoutTypes(typeof source === 'string' ? source : new TextDecoder().decode(source), url),
    };
  },
});

/**
 * @param {string} source
 * @param {string} url
 */
function withoutTypes(source, url) {
  const code = cached(source);
  if (code !== undefined || !stripsElsewhere) return code ?? strip(source, url);
  stripsElsewhere = false;
  const program = fileURLToPath(new URL('stripped.js', import.meta.url));
  process.getBuiltinModule('node:child_process').spawnSync(process.execPath, [program], { stdio: 'ignore' });
  return cached(source) ?? strip(source, url);
}
