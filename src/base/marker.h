// RPD's name for the domain of regions and marks, which its programs and its files both use.
#ifndef KL_BASE_MARKER_H
#define KL_BASE_MARKER_H

#define KL_DOMAIN_MARKER "UserMarker"

#endif
