/* The files of config/presets/, which the build embeds. */
#ifndef SETTINGS_PRESETS_H
#define SETTINGS_PRESETS_H

struct preset {
    const char *name;
    const char *source;
};

/* Up to one without a name. */
extern const struct preset preset_table[];

#endif
