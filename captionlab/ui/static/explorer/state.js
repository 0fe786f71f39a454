// What a visitor has asked for, as layers over the model's defaults. No function here changes a state.
//
// A value is never copied from one layer to another. So only what is `chosen` reaches the next photo,
// and when a layer ends, what lay under it comes back. The seed counts as a setting.

/** Paint, pins and a template make sense only on the photo that they were made for. */
export const STEERING = ["hidden", "pins", "template", "start", "start_step"];

export const FRESH = {
  photo: {}, // {id}, and for an upload `resend`
  model: null, // chosen under Model, for every photo; with none, the server picks one
  lentModel: null, // for this photo only: it came with a link, a file or another tab
  faithful: false, // whether the server should pick the model of the thesis's method

  // The layers, from the lowest.
  chosen: {}, // what the person set
  here: {}, // for this photo only: its steering, and settings that came with it
  fast: false, // the model's own fast settings
  experiment: null, // {name}, with its plan once that is known; it stands in for the three above
  draw: null, // {label, settings, lasts}: a branch, which lasts through changes, or a redraw

  opened: null, // the server's answer, if this run is a file that was opened and not yet changed
};

export const ownSettings = ({ chosen, here }) => ({ ...chosen, ...here });

export const without = (settings, keys) =>
  Object.fromEntries(Object.entries(settings).filter(([key]) => !keys.includes(key)));

/** What the server is sent. It lays `settings`, the fast ones and `over` on the defaults in turn. */
export function requestOf(state) {
  const { photo, model, lentModel, faithful, fast, experiment, draw } = state;
  const { seed: ownSeed = 0, ...own } = ownSettings(state);
  const { seed = ownSeed, ...over } = draw?.settings ?? {};
  return {
    photo: photo.id,
    model: lentModel ?? model,
    faithful,
    settings: experiment ? (experiment.settings ?? {}) : own,
    fast: fast && !experiment,
    over,
    seed,
  };
}

/** A run that came from elsewhere. None of it outlasts its photo. */
export const lent = (photo, model, settings) => ({
  ...FRESH,
  photo,
  lentModel: model,
  here: settings,
});

/** The same state with other layers. It is no longer the file that may have been opened. */
export const withLayers = (state, layers) => ({ ...state, opened: null, ...layers });

/**
 * The person sets some values. One that is `undefined` or `usual` is no longer theirs.
 * An experiment and a redraw end. Fast and a branch end only if they would hide the change.
 */
export function withChanges(state, changes, usual, fastSettings) {
  const keys = Object.keys(changes);
  const [chosen, here] = [without(state.chosen, keys), without(state.here, keys)];
  for (const [key, value] of Object.entries(changes)) {
    if (value === undefined || JSON.stringify(value) === JSON.stringify(usual[key])) continue;
    (STEERING.includes(key) ? here : chosen)[key] = value;
  }
  const touches = (names) => names.some((name) => keys.includes(name));
  const { draw, experiment, fast } = state;
  // A branch starts at a step, which means something else under other steps or another sampler.
  const drawStays =
    draw?.lasts && !experiment && !touches(["steps", "sampler", ...Object.keys(draw.settings)]);
  return withLayers(state, {
    chosen,
    here,
    fast: fast && !touches(Object.keys(fastSettings)),
    experiment: null,
    draw: drawStays ? draw : null,
  });
}

/** An experiment is planned again for the new photo. Its model may not have the same styles. */
export function withPhoto({ model, faithful, chosen, fast, experiment }, photo) {
  return {
    ...FRESH,
    photo,
    model,
    faithful,
    chosen: model ? chosen : without(chosen, ["style"]),
    fast,
    experiment: experiment && { name: experiment.name },
  };
}
