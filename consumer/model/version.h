#ifndef MODEL_VERSION_H
#define MODEL_VERSION_H

#define BULKHOP_VERSION "0.2.0"

#endif
