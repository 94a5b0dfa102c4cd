echo built > $KITTYC_ITEM.txt; [ $KITTYC_ITEM = a ] || touch stray
