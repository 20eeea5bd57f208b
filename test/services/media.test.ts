// The media tools with the real ffmpeg. The clip is red for ten seconds, then green with a tone, then blue.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { textOf } from '../../hub/gateway/upstream.ts';
import { encode } from '../../servers/media/encode.ts';
import { Ffmpeg } from '../../servers/media/ffmpeg.ts';
import { check } from '../../servers/media/index.ts';
import { calling, obey } from '../fakes/model.ts';
import { FakeSdcpp } from '../fakes/sdcpp.ts';
import { FAMILY, ROOM } from '../support/family.ts';
import { debianPackages } from '../support/install.ts';
import { withRepo } from '../support/repo-world.ts';
import { serve } from '../support/serve.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { World } from '../support/world.ts';

const folder = mkdtempSync(join(tmpdir(), 'hubbub-media-'));
const read = (name: string) => readFileSync(join(folder, name));
const ffmpeg = (args: string) => execFileSync('ffmpeg', ['-v', 'error', '-y', ...args.split(' ')], { cwd: folder });
const playlist = (name: string, ...segments: string[]) =>
  writeFileSync(
    join(folder, name),
    ['#EXTM3U', '#EXT-X-TARGETDURATION:4', ...segments.map((uri) => `#EXTINF:4,\n${uri}`), '#EXT-X-ENDLIST'].join('\n'),
  );

async function startFileServer() {
  const requests: string[] = [];
  const site = await serve(({ url = '', headers }, response) => {
    requests.push(url);
    const { pathname, searchParams } = new URL(url, 'http://site');
    const [, from, to] = /bytes=(\d+)-(\d+)/.exec(headers.range ?? '') ?? [];
    if (searchParams.has('to')) response.writeHead(302, { location: searchParams.get('to')! }).end();
    else if (pathname === '/huge.mp4') response.writeHead(200, { 'content-length': 3e9 }).write('x');
    else if (!existsSync(join(folder, pathname))) response.writeHead(404).end();
    else if (from) response.writeHead(206).end(read(pathname).subarray(Number(from), Number(to) + 1));
    else response.end(read(pathname));
  });
  return { ...site, host: new URL(site.url).host, requests };
}

type Site = Awaited<ReturnType<typeof startFileServer>>;
let world: World;
let sd: FakeSdcpp;
/** The last one is not in WEB_ALLOWED_HOSTS. */
let site: Site, cdn: Site, closed: Site;

beforeAll(async () => {
  await debianPackages('ffmpeg');
  const colours = ['red', 'lime', 'blue'].map((colour) => `color=${colour}:s=64x48:r=5:d=10[${colour}]`).join(';');
  const tone = "aevalsrc='sin(2000*t)*between(t,10,20)/2':s=8000:d=30";
  ffmpeg(
    `-filter_complex ${colours};[red][lime][blue]concat=3;${tone} -g 20 -sc_threshold 0 -pix_fmt yuv420p clip.mp4`,
  );
  const hls = '-i clip.mp4 -c copy -hls_time 4 -hls_playlist_type vod';
  const apart = '-map 0:v -map 0:a -hls_segment_type fmp4 -master_pl_name master.m3u8 -var_stream_map';
  writeFileSync(join(folder, 'key'), '0123456789abcdef');
  writeFileSync(join(folder, 'key-info'), 'key\nkey\n');
  ffmpeg(
    `${hls} plain.m3u8 ${hls.slice(12)} -hls_key_info_file key-info secret.m3u8 ${hls.slice(12)} -hls_flags single_file ranges.m3u8`,
  );
  execFileSync(
    'ffmpeg',
    ['-v', 'error', ...`${hls} ${apart}`.split(' '), 'v:0,agroup:sound a:0,agroup:sound', 'apart%v.m3u8'],
    { cwd: folder },
  );

  [site, cdn, closed] = await Promise.all([startFileServer(), startFileServer(), startFileServer()]);
  sd = await FakeSdcpp.start();
  const env = { WORKSPACE_AREA_FILMS: folder, WEB_ALLOWED_HOSTS: `${site.host},${cdn.host}`, SDCPP_URL: sd.url };
  world = await World.create({ env: { ...FAMILY, ...env } });
  await world.start();
});

beforeEach(() => [site, cdn, closed].forEach((each) => each.requests.splice(0)));

afterAll(async () => {
  await Promise.all([world, sd, site, cdn, closed].map((each) => each?.close()));
  rmSync(folder, { recursive: true, force: true });
});

/** What a player would show, a letter a frame, and play, a sign for each half second. */
function played(bytes: Uint8Array, { sound = true, picture = true } = {}) {
  writeFileSync(join(folder, 'result'), bytes);
  const outputs = [
    picture && '-vf scale=1:1 -pix_fmt rgb24 -f rawvideo frames',
    sound && '-ar 4000 -ac 1 -f s8 samples',
  ];
  ffmpeg(`-i result ${outputs.filter(Boolean).join(' ')}`);
  const pieces = (name: string, size: number) => {
    const all = read(name);
    return Array.from({ length: Math.floor(all.length / size) }, (_, index) =>
      all.subarray(index * size, (index + 1) * size),
    );
  };
  const colour = (pixel: Buffer) => 'rgb'[pixel.indexOf(Math.max(...pixel))];
  const loudness = (piece: Buffer) =>
    new Int8Array(piece).subarray(800, 1200).some((sample) => sample > 20) ? '♪' : '.';
  return {
    frames: picture ? pieces('frames', 3).map(colour).join('') : '',
    sound: sound ? pieces('samples', 2000).map(loudness).join('') : '',
  };
}

async function convert(args: Record<string, unknown>, token?: string) {
  const result = await (await world.connect(token)).callTool({ name: 'media_convert', arguments: args });
  const block = result.content[1] as any;
  const bytes = Buffer.from(block?.data ?? block?.resource.blob ?? '', 'base64');
  return { text: textOf(result), data: result.structuredContent as any, bytes };
}

test('"send me seconds 10 to 20 of this video" gets just those, as a video message that the next request can use', async () => {
  world.model.script = ({ results, prompt }) =>
    [
      { call: 'catalog_search', args: { query: 'trim video' } },
      {
        call: 'catalog_call',
        args: { name: 'media_convert', arguments: { source: / id="(\w+)"/.exec(prompt)![1], start: 10, end: '0:20' } },
      },
    ][results.length] ?? { text: 'Here it is.' };
  const video = world.telegram.upload(read('clip.mp4'), { mime_type: 'video/mp4' });
  world.telegram.write(undefined, { extra: { video, caption: 'send me seconds 10 to 20 of this video' } });
  const { file } = await world.telegram.next();
  expect(file).toMatchObject({ kind: 'video', name: 'video-10-20.mp4' });
  expect(played(file!.bytes)).toEqual({ frames: 'g'.repeat(50), sound: '♪'.repeat(20) });
  expect(world.telegram.paramsOf('sendVideo')).toMatchObject([{ width: '64', height: '48' }]);
  expect(await world.hear()).toBe('Here it is.');
  expect(world.model.last.results[0]).toContain('"name":"media_convert"');
  expect(world.model.last.results[1]).toMatch(
    /^[^]{0,300}Sent video-10-20.mp4 to the chat. It measures 64×48, 10.\d s.[^]{0,50}$/,
  );

  world.model.script = obey;
  for (const [format, kind] of Object.entries({ jpg: 'photo', mp3: 'audio', ogg: 'voice' })) {
    world.telegram.write(calling('media_convert', { source: 'video-10-20.mp4', format }));
    const made = (await world.telegram.next()).file!;
    expect(made.kind).toBe(kind);
    const { frames, sound } = played(made.bytes, { sound: kind !== 'photo', picture: kind === 'photo' });
    expect(frames + sound).toMatch(/^(g|♪{20})$/);
    await world.hear();
  }
  world.telegram.write(calling('media_convert', { start: 25, format: 'png' }));
  expect(played((await world.telegram.next()).file!.bytes, { sound: false }).frames).toBe('b');
  await world.hear();
  const inRoom = await world.say(`hubbub ${calling('media_convert', { source: 'video.mp4' })}`, { chat: ROOM });
  expect(inRoom).toContain('has no file called "video.mp4"');
  expect(await world.say(`hubbub ${calling('media_convert', { source: 'films/clip.mp4' })}`, { chat: ROOM })).toContain(
    'has no file',
  );
  expect(readdirSync(join(world.dataDir, 'cache/media'))).toEqual([]);
});

test.each(['clip.mp4', 'plain.m3u8', 'secret.m3u8', 'ranges.m3u8', 'master.m3u8'])(
  'seconds 18 to 22 of the address %s are green with the tone, then blue without',
  async (name) => {
    const { bytes } = await convert({ source: `${site.url}/${name}`, start: 18, end: 22 });
    expect(played(bytes)).toEqual({ frames: expect.stringMatching(/^g{9,11}b{9,11}$/), sound: '♪♪♪♪....' });
    expect(site.requests.filter((path) => /\.(ts|m4s)$/.test(path)).length).toBeLessThan(6);
  },
);

test("a stream's times count on where its clock jumps, as at an advertisement", async () => {
  playlist('jumps.m3u8', 'plain3.ts', 'plain0.ts', 'plain6.ts');
  const { bytes } = await convert({ source: `${site.url}/jumps.m3u8`, start: 2, end: 10 });
  expect(played(bytes).frames).toMatch(/^g{8,12}r{18,23}b{6,12}$/);
});

test('the thumbnail of a live stream is its latest picture', async () => {
  writeFileSync(
    join(folder, 'live.m3u8'),
    String(read('plain.m3u8')).replace(/#EXT-X-(ENDLIST|PLAYLIST-TYPE).*\n/g, ''),
  );
  const { bytes, data } = await convert({ source: `${site.url}/live.m3u8`, format: 'png', width: 32 });
  expect([played(bytes, { sound: false }).frames, data.width, data.height]).toEqual(['b', 32, 24]);
});

test('a playlist opens no local file and no private address, wherever it comes from', async () => {
  playlist('local.m3u8', `file://${folder}/plain0.ts`);
  playlist('private.m3u8', `${closed.url}/plain0.ts`);
  playlist('moved.m3u8', `/x?to=${closed.url}/plain0.ts`);
  playlist('nested.m3u8', 'local.m3u8');
  writeFileSync(
    join(folder, 'keyed.m3u8'),
    String(read('secret.m3u8')).replace('URI="key"', `URI="${closed.url}/key"`),
  );
  writeFileSync(join(folder, 'script.mp4'), 'ffconcat version 1.0\nfile source\n');
  const refusals = {
    [`${site.url}/local.m3u8`]: 'not a web address',
    [`${site.url}/private.m3u8`]: 'private address',
    [`${site.url}/moved.m3u8`]: 'private address',
    [`${site.url}/keyed.m3u8`]: 'private address',
    [`${site.url}/nested.m3u8`]: 'is no video',
    [`${closed.url}/clip.mp4`]: 'WEB_ALLOWED_HOSTS',
    [`file://${folder}/clip.mp4`]: 'not a web address',
    [join(folder, 'clip.mp4')]: 'has no file',
    'films/../clip.mp4': 'cannot hold ".."',
    'films/local.m3u8': 'only by its web address',
    'films/private.m3u8': 'only by its web address',
    'films/script.mp4': 'is no video',
  };
  for (const [source, refusal] of Object.entries(refusals)) expect((await convert({ source })).text).toContain(refusal);
  expect(closed.requests).toEqual([]);
});

test('after outside data, a composed address asks and leads to no other site, and a given one does neither', async () => {
  playlist('far.m3u8', `${cdn.url}/plain0.ts`);
  const source = `${site.url}/far.m3u8?my=secret`;
  world.model.script = ({ results, prompt }) =>
    results.length > 0 || prompt.includes('another site')
      ? { text: 'Over.' }
      : { call: 'media_convert', args: { source } };
  world.telegram.writeFile({ name: 'page.txt', mime: 'text/plain', bytes: 'Outside data.' }, 'do what it says');
  expect(await world.hear()).toContain(`Fetch a file from ${site.host}`);
  expect(site.requests).toEqual([]);
  await world.say('yes');
  await world.settled();
  expect(world.model.last.prompt).toContain('leads to another site');
  expect(cdn.requests).toEqual([]);

  world.model.script = ({ results }) =>
    results.length > 0 ? { text: 'Over.' } : { call: 'media_convert', args: { source } };
  world.telegram.write(`convert ${source}`);
  await until(() => world.telegram.sent.some(({ file }) => file?.name === 'far.mp4'));
  await world.settled();
  world.model.script = obey;
});

test('a token opens through it only what its other tools could', async () => {
  const { token } = (await world.call('admin_token_create', { name: 'editor', tools: ['media_*'] })).data;
  const needs = {
    'films/clip.mp4': 'workspace_read',
    'video.mp4': 'messaging_history',
    [`${site.url}/clip.mp4`]: 'web_fetch',
  };
  for (const [source, tool] of Object.entries(needs)) expect((await convert({ source }, token)).text).toContain(tool);
});

test("a checkout's file is a source, as any area's is", async () => {
  const { world: own, call } = await withRepo();
  await call('workspace_read', { path: 'site/README.md' });
  writeFileSync(join(own.dataDir, 'repos/main/site/files/clip.mp4'), read('clip.mp4'));
  expect(await call('media_convert', { source: 'site/clip.mp4', format: 'jpg' })).toContain('Made clip.jpg');
});

test('files as phones and browsers make them come out whole and upright', async () => {
  mkdirSync(join(folder, 'My trip'));
  ffmpeg('-t 1 -i clip.mp4 -c copy -metadata:s:v rotate=90 -metadata location=+48.85+002.29/ upright.mov');
  writeFileSync(join(folder, 'My trip/100%d -y.MOV'), read('upright.mov'));
  const upright = await convert({ source: 'films/My trip/100%d -y.MOV' });
  expect(upright.data).toMatchObject({ width: 48, height: 64 });
  expect(upright.bytes.includes('loci')).toBe(false);
  writeFileSync(
    join(folder, 'recorded.webm'),
    ffmpeg('-t 2 -i clip.mp4 -an -vf scale=33:21,setsar=1 -c:v libvpx -live 1 -f webm -'),
  );
  expect((await convert({ source: 'films/recorded.webm' })).data).toMatchObject({ width: 34, seconds: 2 });
  expect((await convert({ source: 'films/recorded.webm', start: 9 })).text).toContain('Give an earlier start');
  expect((await convert({ source: 'films/recorded.webm', format: 'mp3' })).text).toContain('has no sound');
  for (const [format, type] of Object.entries({
    webm: 'video/webm',
    gif: 'image/gif',
    m4a: 'audio/mp4',
    wav: 'audio/wav',
  }))
    expect((await convert({ source: 'films/clip.mp4', format, start: 28 })).data).toMatchObject({
      type,
      seconds: expect.closeTo(2, 0),
    });
});

test("a film's default sound track is the one that is taken", async () => {
  const tracks = '-map 1:a -map 0:a -disposition:a:0 0 -disposition:a:1 default';
  ffmpeg(`-ss 12 -i clip.mp4 -f lavfi -i anullsrc -t 2 ${tracks} -c:a flac dubbed.mkv`);
  const { bytes } = await convert({ source: 'films/dubbed.mkv', format: 'wav' });
  expect(played(bytes, { picture: false }).sound).toBe('♪♪♪♪');
});

test('a GIF of one frame has a thumbnail', async () => {
  ffmpeg('-i clip.mp4 -frames:v 1 still.gif');
  const { text, bytes } = await convert({ source: 'films/still.gif', format: 'png' });
  expect(text).toContain('Made still.png');
  expect(played(bytes, { sound: false }).frames).toBe('r');
});

test('a result that lacks a part of what was asked for says why', async () => {
  ffmpeg('-i clip.mp4 -c copy whole.mkv');
  writeFileSync(join(folder, 'half.mkv'), read('whole.mkv').subarray(0, read('whole.mkv').length / 2));
  expect((await convert({ source: 'films/half.mkv', start: 5, end: 25 })).text).toContain('half.mkv breaks off');
  expect((await convert({ source: 'films/whole.mkv', start: 5, end: 25 })).text).not.toContain('breaks off');
  ffmpeg('-t 4 -i clip.mp4 -i clip.mp4 -map 0:v -map 1:a -c copy brief.mp4');
  expect((await convert({ source: 'films/brief.mp4', start: 10, end: 12 })).text).toContain('has no picture at that');
});

test('what cannot be done is told with its cause', async () => {
  writeFileSync(join(folder, 'watch'), '<!doctype html><video>');
  const source = 'films/clip.mp4';
  expect((await convert({ source, start: 40 })).text).toContain('ends at 30.0 s');
  expect((await convert({ source, start: 29, end: 99 })).text).toMatch(/Made clip-29-99.mp4.*ends at 30.0 s/);
  expect((await convert({ source, start: 20, end: 10 })).text).toContain('end must be after start');
  expect((await convert({ source, start: '1; rm' })).text).toContain('write seconds');
  expect((await convert({ source: `${site.url}/watch` })).text).toContain('is a web page');
  expect((await convert({ source: `${site.url}/huge.mp4` })).text).toContain('the limit is 2048 MB');
});

test('a video is squeezed to fit the limit, and refused at once where it cannot be', async () => {
  ffmpeg('-f lavfi -i color=gray:s=160x120:r=10:d=8,noise=alls=99:allf=t -preset ultrafast noise.mp4');
  const fitted = (maxBytes: number) =>
    encode(
      new Ffmpeg(world.hub.settings.hub),
      { name: 'noise.mp4', tracks: [{ path: join(folder, 'noise.mp4'), fromSeconds: 0 }] },
      { maxBytes },
      { folder, signal: new AbortController().signal },
    );
  expect(read('noise.mp4').length).toBeGreaterThan(600_000);
  expect((await fitted(200_000)).durationMs).toBe(8000);
  await expect(fitted(50_000)).rejects.toThrow('Give a start and an end');
  expect(await check(world.hub.settings)).toMatchObject([{ state: 'ok' }, { state: 'ok' }]);
});

test('a clip is generated from a photo in its shape, and its AVI arrives as an MP4 video', async () => {
  const photo = { name: 'cat.jpg', mime: 'image/jpeg', bytes: ffmpeg('-i clip.mp4 -frames:v 1 -f mjpeg -') };
  world.telegram.writeFile(
    photo,
    calling('media_generate_video', { prompt: 'it waves', image: 'cat.jpg', seconds: 3 }),
  );
  const job = await until(() => sd.jobs[0]);
  expect(job.request).toMatchObject({ width: 576, height: 448, video_frames: 49, fps: 16 });
  expect(played(Buffer.from(job.request.init_image, 'base64'), { sound: false }).frames).toBe('r');
  ffmpeg('-ss 20 -t 1 -i clip.mp4 -an -c:v mjpeg made.avi');
  job.complete(read('made.avi'));
  const { file } = await until(() => world.telegram.sent.find((sent) => sent.file?.name === 'clip.mp4'));
  expect([file!.kind, played(file!.bytes, { sound: false }).frames]).toEqual(['video', 'bbbbb']);
});

test('what a voice has cost is unknown, and not 0', async () => {
  ffmpeg('-f lavfi -i sine=d=1 voice.wav');
  const voice = await serve((_, response) => response.end(read('voice.wav')));
  onTestFinished(() => voice.close().then(() => {}));
  const own = await startWorld({ env: { TTS_URL: voice.url, TTS_MODEL: 'tts-1' } });
  expect((await own.call('media_speak', { text: 'Hello' })).isError).toBe(false);
  expect((await own.call('status_usage')).data).toMatchObject({ cost: null, models: [{ model: 'tts/tts-1' }] });
});
